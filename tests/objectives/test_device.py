"""Runs under the objectives `device` and `both`."""

import pytest

import autosched
from autosched import InputError

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 128}}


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
    costs = {"clock_mhz": 1, "scatter_unit_gbps": 1, "gather_unit_gbps": 0.5}
    overrides = {"objective": "device", "target.costs": costs}
    best = autosched.tune(config, out=tmp_path / "b", trials=4, overrides=overrides).summary["best"]
    assert best["verified"] and best["extrapolated"] and best["occupancy"] == 1
