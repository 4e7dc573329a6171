"""Applying many schedules to one function, with their shared prefixes rewritten once."""

from collections import OrderedDict, deque
from itertools import takewhile
from operator import eq

from xdsl.dialects import func

from autosched.passes.normalize import remove_dead_code
from autosched.schedule.schedule import Schedule, apply_entries, block_argument_of, entries_of
from autosched.schedule.script import Entry

_MOST_SNAPSHOTS, _MOST_REMEMBERED = 64, 256
_WORTH_A_COPY = 2
"""Copying a function takes about as long as this many steps."""


class PrefixCache:
    """Keeps the function as it stands where a schedule parts from the earlier ones."""

    def __init__(self, function: func.FuncOp) -> None:
        self._function, self._original = function, block_argument_of(function)
        self._snapshots = OrderedDict[tuple[Entry, ...], func.FuncOp]()
        self._earlier = deque[list[int]](maxlen=_MOST_REMEMBERED)
        """The hash of each step, which is enough to choose where a snapshot pays."""

    def apply(self, schedule: Schedule) -> func.FuncOp:
        """Return what `apply_schedule` does."""
        entries = entries_of(schedule)
        known = (prefix for prefix in self._snapshots if entries[: len(prefix)] == prefix)
        done = len(prefix := max(known, key=len, default=()))
        if done:
            self._snapshots.move_to_end(prefix)
        function = self._snapshots.get(prefix, self._function).clone()
        hashes = list(map(hash, entries))
        shared = max((_common_length(hashes, other) for other in self._earlier), default=0)
        self._earlier.append(hashes)
        if shared >= done + _WORTH_A_COPY:
            apply_entries(function, entries[done:shared], self._original, done + 1)
            self._snapshots[entries[:shared]], done = function.clone(), shared
            if len(self._snapshots) > _MOST_SNAPSHOTS:
                self._snapshots.popitem(last=False)
        apply_entries(function, entries[done:], self._original, done + 1)
        remove_dead_code(function)
        return function


def _common_length(first: list[int], second: list[int]) -> int:
    return len(list(takewhile(bool, map(eq, first, second))))
