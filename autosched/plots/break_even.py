"""Where, along a key of a sweep, the device starts or ceases to beat the host."""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from statistics import median
from typing import NamedTuple

from autosched.plots.cells import grouped
from autosched.store.measures import HOST_ALONE
from autosched.store.stored_sweep import StoredCell, quantity

_ALIKE = 1.01
"""Host times within this factor share a line."""


class Contest(NamedTuple):
    """The seconds or joules of the winner and of the host alone, as medians over seeds."""

    winner: float
    host: float
    uses_device: bool

    @property
    def is_won(self) -> bool:
        """A winner with every op on the host is no win, though rounding may put it ahead."""
        return self.uses_device and self.winner < self.host


class BreakEven(NamedTuple):
    """Two neighbouring values of a key, of which the device beats the host at only one."""

    values: tuple[str, str]
    contests: tuple[Contest, Contest]

    @property
    def is_start(self) -> bool:
        return self.contests[1].is_won

    @property
    def places(self) -> tuple[float, float]:
        return quantity(self.values[0]) or 0.0, quantity(self.values[1]) or 0.0

    @property
    def is_exact(self) -> bool:
        """Whether the values are neighbouring whole numbers, as 1 and 2 channels are."""
        return self.places[0].is_integer() and self.places[1] == self.places[0] + 1

    def interpolated(self, is_logarithmic: bool) -> tuple[float, float] | None:
        """Return the place and the cost at which the two lines cross, with cost on a log scale.

        A winner that stays on the host does not tell by how much the device loses, so it has none.
        """
        if not all(contest.uses_device for contest in self.contests):
            return None
        before, after = (log(x.winner / x.host) for x in self.contests)
        share, (low, high) = before / (before - after), self.places
        place = low * (high / low) ** share if is_logarithmic else low + (high - low) * share
        first, second = (contest.host for contest in self.contests)
        return place, first * (second / first) ** share


def contest_of(cells: Sequence[StoredCell], time: str) -> Contest | None:
    """`cells` differ only in their seeds. Return None unless some have both figures."""
    timed = [cell for cell in cells if {time, HOST_ALONE[time]} <= cell.times.keys()]
    if not timed:
        return None
    winner, host = (median(cell.times[x] for cell in timed) for x in (time, HOST_ALONE[time]))
    return Contest(winner, host, 2 * sum(cell.uses_device for cell in timed) > len(timed))


def contests_along(curve: Sequence[StoredCell], x: str, time: str) -> dict[str, Contest]:
    groups = grouped(curve, [x]).items()
    return {value: contest for (value,), cells in groups if (contest := contest_of(cells, time))}


def break_evens(curve: Sequence[StoredCell], x: str, time: str) -> list[BreakEven]:
    """Return each change of sides along a numeric key. Each cell meets its own host."""
    return [
        BreakEven((low, high), (before, after))
        for (low, before), (high, after) in pairwise(contests_along(curve, x, time).items())
        if before.is_won != after.is_won
    ]


def keys_of_host(
    cells: Sequence[StoredCell], x: str, others: Sequence[str], time: str
) -> list[str]:
    """Return those of the `others` with which the host's line along `x` changes."""
    timed, needed = [cell for cell in cells if HOST_ALONE[time] in cell.times], list(others)
    for key in others:
        rest = [other for other in needed if other != key]
        groups = grouped(timed, [x, *rest]).values()
        times = ([cell.times[HOST_ALONE[time]] for cell in group] for group in groups)
        if all(max(group) <= _ALIKE * min(group) for group in times):
            needed = rest
    return needed
