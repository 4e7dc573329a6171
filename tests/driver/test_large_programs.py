"""What is done only for large programs gives what the plain way gives."""

import numpy as np
import pytest

import autosched
from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.driver import inputs, run
from autosched.driver.record import Record
from autosched.ir.dialect.compute import MAX_COMPUTES, computes_in, pin_names
from autosched.ir.text import source
from autosched.ir.text.mlir import print_function, print_op
from autosched.runner import evaluator
from autosched.schedule import schedule as schedules
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.merging import merging
from tests.handwritten import NUMPY, handwritten
from tests.harness import assert_same, lowered, offloaded
from tests.onnx_models import layered, saved
from tests.random_programs import random_walk


@pytest.mark.parametrize("name", NUMPY)
def test_an_index_of_computes_and_buffers_by_lifetime_change_nothing(name, monkeypatch):
    program = handwritten(name)
    start = function = offloaded(program.text)
    schedule = Schedule()
    for step, function in random_walk(name, start, attempts=14):  # noqa: B007
        schedule += step
    monkeypatch.setattr(schedules, "_WORTH_AN_INDEX", 0)
    indexed = apply_schedule(start, schedule)
    pin_names(function)
    assert print_op(indexed).count("\n") == print_op(function).count("\n")
    assert schedules.computes_in(indexed).keys() == schedules.computes_in(function).keys()
    lean = Executable(lowered(indexed), most_bytes=0)
    assert lean.buffer_bytes <= Executable(lowered(indexed)).buffer_bytes
    lean.setup([x.copy() for x in program.inputs])
    for _ in range(2):
        assert_same(lean([x.copy() for x in program.inputs]), program.outputs)


def test_the_files_of_a_program_with_the_most_ops_are_within_the_limit_of_code(tmp_path):
    function = load_workload(load_config(layered(tmp_path, 2))).function
    code = "".join(print_function(lowered(function)).split())
    assert len(code) / len(computes_in(function)) * MAX_COMPUTES < source.MAX_BYTES


def test_ops_that_differ_in_the_sign_of_a_zero_are_not_equal(tmp_path):
    text = "(float[4] x) => (float a, float b) { a = Mul(x, plus) b = Mul(x, minus) }"
    path = saved(tmp_path, text, plus=np.float32(0.0), minus=np.float32(-0.0))
    found = autosched.run(path, [np.ones(4, np.float32)])
    assert [np.signbit(x).all() for x in found.values()] == [False, True]


def test_equal_layers_are_one_task_that_stays_if_it_cannot_pay(tmp_path):
    summary = autosched.tune(layered(tmp_path, 6), out=tmp_path / "run", report=False).summary
    assert summary["best"]["verified"] and summary["onnx_reader"] == "agrees"
    assert len(summary["tasks"]) <= 4 and max(x["count"] for x in summary["tasks"]) >= 5
    assert summary["baseline"]["occupancy"] == 0
    assert summary["best"]["device_s"] == pytest.approx(summary["host_only_s"])


def test_products_of_one_input_merge_though_each_quantizes_it(tmp_path):
    function = load_workload(load_config(layered(tmp_path, 1))).function
    assert "transform.cnm.merge" in str(merging(function, True)[0])


def test_a_huge_program_has_the_result_that_the_plain_way_gives(tmp_path, monkeypatch):
    config = layered(tmp_path, 4) | {"objective": "device"}
    config["space"] = {"allow": [], "units": {"dpu": 1, "tasklet": [1, 2]}}
    monkeypatch.setattr(evaluator, "LARGE_PROGRAM", 0)
    plain = autosched.tune(config, out=tmp_path / "plain", trials=12, report=False).summary
    for module in (evaluator, run):
        monkeypatch.setattr(module, "HUGE_PROGRAM", 0)
    monkeypatch.setattr(inputs, "LARGE_PROGRAM", 0)
    huge = autosched.tune(config, out=tmp_path / "huge", trials=12, report=False).summary
    assert huge["best"]["verified"] and "estimate" in huge["baseline"]["unverified_reason"]
    for key in ("host_only_s", "bound_s"):
        assert huge[key] == plain[key]
    for row in ("best", "baseline"):
        for measure in ("device_s", "energy_j"):
            assert huge[row][measure] == pytest.approx(plain[row][measure], rel=0.05)
    assert Record.of(tmp_path / "huge").identity == Record.of(tmp_path / "plain").identity
    assert (tmp_path / "huge/lowered.mlir").read_text().count("cnm.launch") > 40
