"""What is done only for large programs gives what the plain way gives."""

import json

import pytest

import autosched
from autosched.backend.executable import Executable
from autosched.driver import finished, preparation
from autosched.ir.dialect.compute import pin_names
from autosched.ir.text.mlir import print_op
from autosched.runner import evaluator
from autosched.schedule import schedule as schedules
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.frontends.test_onnx import real, saved
from tests.handwritten import NUMPY, handwritten
from tests.harness import assert_same, lowered, offloaded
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


def test_a_finished_run_is_not_prepared_again_until_something_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(evaluator, "LARGE_PROGRAM", 0)
    text = "(float[4] x) => (float[4] y) { y = Mul(x, w) }"
    workload = {"file": str(saved(tmp_path, text, w=real(4)))}
    config, out = {"workload": workload, "target": "tiny", "objective": "device"}, tmp_path / "run"
    prepared, load = [], preparation.load_inputs
    monkeypatch.setattr(preparation, "load_inputs", lambda *x: prepared.append(x) or load(*x))
    first, again = (autosched.tune(config, out=out, trials=2) for _ in range(2))
    assert first.summary["best"]["verified"] and again == first and len(prepared) == 1
    (out / "lowered.mlir").write_text("")
    autosched.tune(config, out=out, trials=2)
    assert len(prepared) == 2 and (out / "lowered.mlir").read_text()
    autosched.tune(config, out=out, trials=3)
    assert json.loads((out / "result.json").read_text())["trials"]["measured"] == 3
    count = len(prepared)
    monkeypatch.setattr(finished, "MODEL_VERSION", 0)
    autosched.tune(config, out=out, trials=3)
    (out / ".finished.json").write_text('{"settings": "", "has_report": true, "files": {}}')
    for _ in range(2):
        autosched.tune(config, out=out, trials=3)
    assert len(prepared) == count + 2
    saved(tmp_path, text, w=real(4))
    with pytest.raises(autosched.InputError, match="another workload"):
        autosched.tune(config, out=out, trials=3)
