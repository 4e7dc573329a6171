"""A loop over stacked weights tunes as its layers would, one after another."""

import runpy

import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.ir.dialect.compute import computes_in
from autosched.lowering.residency import moved_in_each_call
from autosched.passes import stacked_layers
from tests.harness import EXPERIMENTS, execute, lowered, offloaded

WORKLOAD = runpy.run_path(str(EXPERIMENTS / "workloads/stacked.py"))


def config_of(folder, layers, resident):
    (path := folder / "stacked.mlir").write_text(WORKLOAD["stacked_step"](layers, 16, 4, 8))
    workload = {"file": str(path), "function": "step", "resident": resident}
    return {"workload": workload, "target": "upmem-rank", "space": "hybrid"}


@pytest.mark.parametrize("resident", [[], ["arg2"]])
def test_all_layers_stay_on_the_device(tmp_path, resident):
    function = load_workload(load_config(config_of(tmp_path, 3, resident))).function
    assert moved_in_each_call(lowered(function)) == {}
    shapes, draw = [16, (3, 8, 16), (3, 16, 16), (3, 16, 16)], np.random.default_rng(0).integers
    x, *stacks = (draw(-128, 128, shape, np.int8) for shape in shapes)
    found = execute(function, [x, np.int32(5), *stacks])["result0"]
    np.testing.assert_array_equal(found, WORKLOAD["numpy_step"](x, 5, *stacks, heads=4))


@pytest.mark.parametrize("resident", [[], ["arg2"]])
def test_equal_layers_are_tuned_once(tmp_path, resident):
    config = config_of(tmp_path, 5, resident)
    summary = autosched.tune(config, out=tmp_path / "run", report=False).summary
    assert summary["best"]["verified"] and summary["not_resident"] == {}
    assert 3 * len(summary["tasks"]) <= sum(task["count"] for task in summary["tasks"])


def test_a_loop_that_would_make_too_many_computes_stays(monkeypatch):
    text = WORKLOAD["stacked_step"](3, 16, 4, 8)
    unrolled = len(computes_in(offloaded(text)))
    monkeypatch.setattr(stacked_layers, "MAX_COMPUTES", unrolled - 1)
    assert 3 * len(computes_in(offloaded(text))) == unrolled
