"""Where, along a key of a sweep, the device starts or ceases to beat the host."""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from statistics import median
from typing import NamedTuple

from autosched.plots.cells import grouped
from autosched.store.stored_sweep import HOST_TIME, StoredCell, quantity

_ALIKE = 1.01
"""Host times within this factor share a line."""


class Contest(NamedTuple):
    """The winner against the host alone at one setting, in seconds, as medians over seeds."""

    device_s: float
    host_s: float
    uses_device: bool

    @property
    def is_won(self) -> bool:
        """A winner with every op on the host is no win, though rounding may put it ahead."""
        return self.uses_device and self.device_s < self.host_s


class BreakEven(NamedTuple):
    """Two neighbouring values of a key, of which the device beats the host at only one."""

    values: tuple[str, str]
    contests: tuple[Contest, Contest]

    @property
    def is_start(self) -> bool:
        return self.contests[1].is_won

    @property
    def places(self) -> tuple[float, float]:
        return quantity(self.values[0]) or 0, quantity(self.values[1]) or 0

    def interpolated(self, is_logarithmic: bool) -> tuple[float, float] | None:
        """Return the place and the seconds at which the two lines cross, with time on a log scale.

        A winner that stays on the host does not tell by how much the device loses, so it has none.
        """
        if not all(contest.uses_device for contest in self.contests):
            return None
        before, after = (log(x.device_s / x.host_s) for x in self.contests)
        share, (low, high) = before / (before - after), self.places
        place = low * (high / low) ** share if is_logarithmic else low + (high - low) * share
        first, second = (contest.host_s for contest in self.contests)
        return place, first * (second / first) ** share


def contest_of(cells: Sequence[StoredCell]) -> Contest | None:
    """`cells` differ only in their seeds. Return None unless some have both times."""
    timed = [cell for cell in cells if {"device_s", HOST_TIME} <= cell.times.keys()]
    if not timed:
        return None
    device_s, host_s = (median(cell.times[x] for cell in timed) for x in ("device_s", HOST_TIME))
    return Contest(device_s, host_s, 2 * sum(cell.uses_device for cell in timed) > len(timed))


def contests_along(curve: Sequence[StoredCell], x: str) -> dict[str, Contest]:
    groups = grouped(curve, [x]).items()
    return {value: contest for (value,), cells in groups if (contest := contest_of(cells))}


def break_evens(curve: Sequence[StoredCell], x: str) -> list[BreakEven]:
    """Return each change of sides along a numeric key. Each cell meets its own host."""
    return [
        BreakEven((low, high), (before, after))
        for (low, before), (high, after) in pairwise(contests_along(curve, x).items())
        if before.is_won != after.is_won
    ]


def keys_of_host(cells: Sequence[StoredCell], x: str, others: Sequence[str]) -> list[str]:
    """Return those of the `others` with which the host's line along `x` changes."""
    timed, needed = [cell for cell in cells if HOST_TIME in cell.times], list(others)
    for key in others:
        rest = [other for other in needed if other != key]
        groups = grouped(timed, [x, *rest]).values()
        times = ([cell.times[HOST_TIME] for cell in group] for group in groups)
        if all(max(group) <= _ALIKE * min(group) for group in times):
            needed = rest
    return needed
