from itertools import chain, repeat

import pytest

from autosched.objectives.timing import Interval, side_by_side, stable_time


def scripted(*times):
    """The last time repeats."""
    source, calls = chain(times, repeat(times[-1])), []
    return lambda: calls.append(1) or next(source), calls


@pytest.mark.parametrize(
    ("times", "best", "runs"),
    [
        ([1.0], 1, 3),
        ([1.5, 1.2, 1.4, 1.0, 1.3, 1.01], 1, 7),
        ([1.0], 0.5, 1),
        ([1.0], 0.1, 0),
    ],
)
def test_runs_are_repeated_until_stable_or_clearly_losing(times, best, runs):
    run, calls = scripted(*(time * 0.01 for time in times))
    assert stable_time(run, 0.02, best * 0.01) == (0.01 if runs else 0.02)
    assert len(calls) == runs


@pytest.mark.parametrize(("count", "low"), [(3, 1), (6, 1), (9, 2), (15, 4), (21, 6)])
def test_the_interval_is_the_tabulated_one_for_a_median(count, low):
    assert Interval.of(range(1, count + 1)) == ((count + 1) / 2, low, count + 1 - low)


def test_side_by_side_is_fair_under_drift():
    clock = iter(range(10_000))
    runs = [lambda factor=factor: factor * (1 + next(clock) / 100) for factor in (1.0, 1.1, 1.0)]
    first, slow, last = (interval.median for interval in side_by_side(runs, [1, 1, 1], 3))
    assert first == pytest.approx(last, rel=0.03) and slow > 1.05 * max(first, last)
