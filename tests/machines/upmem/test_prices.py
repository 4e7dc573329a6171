import pytest

from autosched import Schedule
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.prediction import predict
from autosched.schedule.schedule import apply_schedule
from autosched.targets.events import HostEvent
from tests.harness import lowered

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 128}}
ROUND = {
    "hierarchy": [
        {"name": "dpu", "count": 4, "memory": "1MiB", "scratchpad": "64KiB", "dma": {"max": 128}},
        {"name": "tasklet", "count": 16},
    ],
    "costs": {"clock_mhz": 1, "scatter_unit_gbps": 1, "gather_unit_gbps": 0.5},
}


def lowered_for(workload, schedule, target="upmem-rank"):
    config = load_config({"workload": workload, "target": target})
    function = apply_schedule(load_workload(config).function, schedule)
    return lowered(function), config.machine


def rows_over(tasklets):
    dpus = 4
    spread = Schedule().expand_dim(0, dpus * tasklets).peel_right().expand_dim(0, dpus)
    return spread.tile(1, 64).stage(1, 8)


def parts(workload, schedule, target="upmem-rank"):
    function, model = lowered_for(workload, schedule, target)
    return predict(model.lay_out(function), model)[1]


def test_counts_are_those_of_the_schedule():
    function, model = lowered_for(GEMV, rows_over(4), ROUND)
    layout = model.lay_out(function)
    *scatters, launch, gather = (x for x in layout.call if not isinstance(x, HostEvent))
    assert [(x.is_gather, x.is_broadcast, x.bytes) for x in (*scatters, gather)] == [
        (False, False, 16 * 128 * 4),
        (False, True, 4 * 128 * 4),
        (True, False, 16 * 4),
    ]
    assert launch.counts["multiply_cycles"] == 4 * 128
    # Four rows of two tiles of two operands, of two transfers each; and each row's sum.
    assert launch.counts["dma_read_cycles"] == 4 * 2 * 2 * 2 + 4
    found = predict(layout, model)[1]
    assert (found["scatter_s"], found["gather_s"]) == pytest.approx((10240e-9, 128e-9))


def test_eleven_tasklets_fill_the_pipeline():
    workload = GEMV | {"sizes": {"i": 4 * 11 * 16 * 8, "k": 512}}
    times = {n: parts(workload, rows_over(n))["kernel_s"] for n in (1, 2, 11, 16)}
    assert times[1] / times[2] == pytest.approx(2, rel=0.03)
    assert times[11] / times[16] == pytest.approx(1, abs=0.03)


def test_a_multiply_depends_on_the_width_and_only_assumed_costs_are_flagged():
    large = GEMV | {"sizes": {"i": 1024, "k": 1024}, "resident": "arg0"}
    kinds = [{"dtype": "i8", "accumulate": "i32"}, {"operand_bits": 4}, {}, {"dtype": "f32"}]
    found = [parts(large | kind, rows_over(16)) for kind in kinds]
    assert [x["kernel_s"] for x in found] == sorted({x["kernel_s"] for x in found})
    assert not any(x["extrapolated"] for x in found)
    halves = parts(large | {"dtype": "f16", "accumulate": "f32"}, rows_over(16))
    assert halves["kernel_s"] > found[-1]["kernel_s"] and not halves["extrapolated"]
    assert found[1]["setup_s"] > 10 * found[1]["scatter_s"]


@pytest.mark.parametrize(
    ("dtype", "costs", "expected"),
    [
        ("f32", {"f32_multiply_cycles": 0, "f64_add_cycles": 1}, ["f32_multiply_cycles"]),
        ("i32", {"f32_multiply_cycles": 0, "f16_add_cycles": 1}, []),
        ("f32", {"f32_multiply_cycles": {"value": 1, "counted": True}}, []),
        ("f32", {"barrier_cycles": 179, "gather_us": 138}, ["gather_us"]),
        ("f16", {"f16_conversion_cycles": 0}, ["f16_conversion_cycles"]),
    ],
)
def test_a_changed_constant_is_flagged_wherever_it_is_paid(dtype, costs, expected):
    workload = GEMV | {"dtype": dtype, "accumulate": dtype.replace("16", "32")}
    found = parts(workload, rows_over(16), {"base": "upmem-rank", "costs": costs})
    assert found["extrapolated"] == expected
