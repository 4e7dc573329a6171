import pytest

from autosched import Schedule
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.schedule.schedule import apply_schedule
from autosched.targets.occupancy import occupancy
from tests.harness import lowered, why_not_fit

FULL = Schedule().expand_dim(0, 4)
STAGED = FULL.tile(0, 64).stage(0, align=8)


def scheduled(schedule, overrides=None):
    workload = {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 512}}
    config = load_config({"workload": workload, "target": "tiny"}, overrides)
    return apply_schedule(load_workload(config).function, schedule), config.target


@pytest.mark.parametrize(
    ("schedule", "overrides", "reason"),
    [
        (STAGED, {}, None),
        (Schedule(), {}, "needs 16 of the 4 tasklets"),
        (FULL.expand_dim(0, 1).expand_dim(0, 1), {}, "more dimensions"),
        (FULL, {}, "not from the scratchpad"),
        (
            FULL.stage(align=8),
            {},
            "tiles take 16.03 KiB, and the stacks and the runtime leave 3.5 KiB",
        ),
        (FULL.tile(0, 64).stage(0), {}, None),
        (STAGED.share(1, 2), {}, "shared across dpus"),
        (STAGED, {"target.dpu.memory": "16KiB"}, "needs 16.03 KiB of a dpu's 16 KiB"),
        (STAGED.share(1, 1), {"target.dpu.memory": "16KiB"}, None),
    ],
)
def test_each_limit(schedule, overrides, reason):
    function, target = scheduled(schedule, overrides)
    found = why_not_fit(lowered(function), target)
    assert found is None if reason is None else reason in found


def test_leaves_that_hold_only_padding_are_idle():
    function, target = scheduled(Schedule().pad([16]), {"workload.sizes.i": 13})
    assert occupancy(function, target) == 13 / 16
    function, target = scheduled(
        Schedule().pad([16]).expand_dim(0, 8).peel_right(), {"workload.sizes.i": 13}
    )
    assert occupancy(function, target) == 7 / 16
