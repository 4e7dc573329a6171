import pytest

import autosched
from autosched import InputError, Schedule
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.prediction import predict
from autosched.lowering.lower import lower
from autosched.schedule.schedule import apply_schedule
from autosched.targets.events import HostEvent

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 128}}
ROUND = {
    "hierarchy": [
        {"name": "dpu", "count": 4, "memory": "1MiB", "scratchpad": "64KiB", "dma": {"max": 128}},
        {"name": "tasklet", "count": 16},
    ],
    "costs": {"clock_mhz": 1, "scatter_unit_gbps": 1, "gather_unit_gbps": 0.5},
}


def lowered(workload, schedule, target="upmem-rank"):
    config = load_config({"workload": workload, "target": target})
    function = apply_schedule(load_workload(config).function, schedule)
    lower(function)
    return function, config.machine


def rows_over(tasklets, dpus=4):
    spread = Schedule().expand_dim(0, dpus * tasklets).peel_right().expand_dim(0, dpus)
    return spread.tile(1, 64).stage(1, 8)


def parts(workload, schedule, target="upmem-rank"):
    function, model = lowered(workload, schedule, target)
    return predict(model.lay_out(function), model)[1]


def test_counts_are_those_of_the_schedule():
    function, model = lowered(GEMV, rows_over(4), ROUND)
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


def test_the_device_objective_executes_only_the_winner_and_the_baseline(tmp_path):
    config = {"workload": GEMV, "objective": "device", "search": {"trials": 8}}
    first, again = (autosched.tune(config, out=tmp_path / name) for name in "ab")
    best, baseline = first.summary["best"], first.summary["baseline"]
    assert best["verified"] and baseline["verified"] and best["device_s"] < baseline["device_s"]
    timed = autosched.explain({"workload": GEMV, "objective": "wall"})
    assert first.summary["space_size"] > timed.summary["space_size"]
    phases = [best["device_breakdown"][f"{x}_s"] for x in ("scatter", "kernel", "gather", "host")]
    assert sum(phases) == pytest.approx(best["device_s"])
    trials = (first.folder / "trials.csv").read_text()
    assert trials == (again.folder / "trials.csv").read_text() and trials.count(",complete,,") == 8


@pytest.mark.parametrize(
    ("size", "verify", "reason"), [(64, False, "verify: false"), (1 << 20, True, "memory")]
)
def test_a_run_that_cannot_be_verified_says_why(tmp_path, size, verify, reason):
    workload = GEMV | {"sizes": {"i": size, "k": size}}
    config = {"workload": workload, "objective": "device", "verify": verify}
    best = autosched.tune(config, out=tmp_path, trials=2).summary["best"]
    assert (best["verified"], best["wall_s"]) == (False, None) and best["device_s"] > 0
    assert reason in best["unverified_reason"]


def test_both_gives_the_pareto_front(tmp_path):
    config = {"workload": GEMV, "target": "tiny", "objective": "both"}
    summary = autosched.tune(config, out=tmp_path, trials=8).summary
    walls, devices = ([x[key] for x in summary["pareto"]] for key in ("wall_s", "device_s"))
    assert walls == sorted(walls) and devices == sorted(devices, reverse=True)
    assert -1 <= summary["rank_correlation"] <= 1
    assert len((tmp_path / "pareto.csv").read_text().splitlines()) == len(walls) + 1
    assert all(summary["best"][x] <= summary["baseline"][x] for x in ("wall_s", "device_s"))


def test_a_target_of_another_shape_has_a_device_time_only_with_constants(tmp_path):
    hierarchy = [{"name": "bank", "count": 8, "memory": "1MiB"}, {"name": "lane", "count": 4}]
    config = {"workload": GEMV, "target": {"hierarchy": hierarchy}}
    assert autosched.tune(config, out=tmp_path / "a", trials=2).summary["best"]["device_s"] is None
    with pytest.raises(InputError, match="no cost constants"):
        autosched.tune(config | {"objective": "device"}, out=tmp_path / "b")
    overrides = {"objective": "device", "target.costs": ROUND["costs"]}
    best = autosched.tune(config, out=tmp_path / "b", trials=4, overrides=overrides).summary["best"]
    assert best["verified"] and best["extrapolated"] and best["occupancy"] == 1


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
