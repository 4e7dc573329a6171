"""Sharing the prefixes of schedules changes no result."""

from autosched.ir.text.mlir import print_op
from autosched.schedule.prefixes import PrefixCache
from autosched.schedule.schedule import apply_entries, apply_schedule
from tests.spaces import points, space_of


def test_a_cached_prefix_gives_the_same_ir_with_fewer_steps(monkeypatch):
    space, function, _ = space_of("ik,kj->ij", {"i": 16, "j": 30, "k": 512})
    schedules = [space.candidate(point)[1] for point in points(space, 3)] * 3
    expected = [print_op(apply_schedule(function, schedule)) for schedule in schedules]
    applied = []
    monkeypatch.setattr(
        "autosched.schedule.prefixes.apply_entries",
        lambda f, entries, *rest: applied.extend(entries) or apply_entries(f, entries, *rest),
    )
    cache = PrefixCache(function)
    assert [print_op(cache.apply(schedule)) for schedule in schedules] == expected
    assert len(applied) <= 2 / 3 * sum(map(len, schedules))
