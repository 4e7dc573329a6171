"""Timing on a computer that is busy with other things too."""

from collections.abc import Callable, Sequence
from math import comb, inf
from statistics import median
from time import perf_counter
from typing import NamedTuple

Run = Callable[[], float]
"""Does the work once, and returns the seconds that it took."""

_HOPELESS = 10
"""A first run this many times slower than the best so far is not repeated."""
_LOSING = 1.5
"""Nor is one repeated again that is still this much slower when it is warm."""
_STABLE = 1.02
"""An estimate is stable when the three fastest runs lie this close."""
_LONG_RUN = 1.0
_LEAST_SECONDS, _TRIAL_SECONDS, _MOST_RUNS = 0.02, 0.1, 100
_FINAL_SECONDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 2.0, 7, 21
_TURN_SECONDS = 0.005


def timed(action: Callable[[], object]) -> float:
    start = perf_counter()
    action()
    return perf_counter() - start


def stable_time(run: Run, first: float, best: float = inf, deadline: float = inf) -> float:
    """The least of several runs, since noise only adds time. `first` is that of a cold one."""
    times = [first]
    while first <= _HOPELESS * best and perf_counter() + first < deadline:
        times = sorted([*times, run()])
        spent = sum(times) > _TRIAL_SECONDS or len(times) > _MOST_RUNS
        is_long = len(times) > 3 and sum(times) > _LEAST_SECONDS
        is_settled = (spent and len(times) > 3) or (is_long and times[2] <= _STABLE * times[0])
        if is_settled or times[0] > min(_LOSING * best, _LONG_RUN):
            break
    return times[0]


class Interval(NamedTuple):
    """A median, and its 95% confidence interval; with under 6 rounds, their whole range."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(times: Sequence[float]) -> "Interval":
        count, ordered, outside = len(times), sorted(times), 0
        while sum(comb(count, k) for k in range(outside + 2)) <= 0.025 * 2**count:
            outside += 1
        return Interval(median(ordered), ordered[outside], ordered[count - 1 - outside])


def side_by_side(
    runs: Sequence[Run], firsts: Sequence[float], rivals: int, decides: bool = True
) -> list[Interval]:
    """Time all in turns, so that drift strikes them alike. `firsts` are times of earlier runs.

    One that takes twice as long as the best of the first `rivals` sits out after three rounds.
    Unless their time `decides` a winner, all stop there.
    """
    rounds: list[list[float]] = [[] for _ in runs]
    start = perf_counter()
    for done in range(_MOST_ROUNDS if decides else 3):
        spent = (perf_counter() - start) / _FINAL_SECONDS
        if spent > (1 if done >= _FEWEST_ROUNDS else 3 if done >= 3 else 10):
            break
        best = min(map(median, rounds[:rivals]), default=inf) if done >= 3 else inf
        for turn in range(len(runs)):
            n = (turn + done) % len(runs)
            if done < 3 or median(rounds[n]) < max(2 * best, _TURN_SECONDS):
                rounds[n].append(_turn(runs[n], min(rounds[n], default=firsts[n])))
    return [Interval.of(times) for times in rounds]


def _turn(run: Run, expected: float) -> float:
    """The others have taken the caches, so a short run is made at least twice."""
    count = 1 if expected > _LONG_RUN / 4 else 2 + int(_TURN_SECONDS / max(expected, 1e-4))
    return min(run() for _ in range(count))
