"""`verify`, and what `tune` says about its own verification."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import autosched
from autosched import builder as b
from autosched.frontends.onnx import model as loading
from autosched.reference.comparison import InputSet
from autosched.reference.suite import Suite
from tests.harness import invoke
from tests.onnx_models import saved


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, program):
    Path(name).write_text(b.to_mlir(program))


def test_the_exit_status_tells_agreement_difference_and_wrong_input():
    write("p.mlir", lambda: b.max(b.tensor([4, 64], "i8"), 1))
    write("short.mlir", lambda: b.max(b.slice(b.tensor([4, 64], "i8"), [None, (0, 63, 1)]), 1))
    write("wide.mlir", lambda: b.max(b.tensor([4, 64], "i16"), 1))
    Path("lowered.mlir").write_text(autosched.apply("p.mlir", lower=True))
    for line, status, words in [
        ("p.mlir lowered.mlir", 0, "lowered.mlir agrees with p.mlir"),
        ("p.mlir short.mlir", 1, "short.mlir differs from p.mlir: result0["),
        ("p.mlir wide.mlir", 2, "wide.mlir: arg0 is tensor<4x64xi16>"),
        ("lowered.mlir p.mlir", 2, "a lowered program has no reference"),
        ("p.mlir gone.mlir", 2, "gone.mlir"),
    ]:
        result = invoke("verify", *line.split())
        assert result.exit_code == status and words in result.output


def test_another_formula_agrees_within_rounding():
    write("p.mlir", lambda: b.sum(b.tensor([16, 300]), 1) / 3)
    write("q.mlir", lambda: b.sum(b.tensor([16, 300]) * (1 / 3), 1))
    assert autosched.verify("p.mlir", "q.mlir").difference is None


def test_a_weak_check_is_in_the_result_the_terminal_and_the_report():
    write("p.mlir", lambda: b.max(b.tensor([4096], "i32")))
    Path("c.yaml").write_text("{workload: {file: p.mlir}, target: tiny, objective: wall}")
    done = invoke("tune", "c.yaml", "--trials=1", "--out=r")
    assert "The check is weak: one term decides" in done.output
    assert "one term decides" in Path("r/result.json").read_text()
    assert "The check is weak: one term decides" in autosched.report("r").read_text()


def test_a_finalist_that_fails_on_a_further_set_cannot_win(monkeypatch):
    further = Suite.further

    def spoiled(suite):
        for inputs in further(suite):
            assert isinstance(inputs, InputSet)
            inputs.outputs["result0"] += 1
            yield inputs

    monkeypatch.setattr(Suite, "further", spoiled)
    workload = {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 8}, "dtype": "f32"}
    with pytest.raises(autosched.VerificationError, match="no finalist passed"):
        autosched.tune({"workload": workload, "target": "tiny"}, out="r", trials=1, report=False)


def test_a_misread_onnx_model_is_not_verified(monkeypatch):
    def save(op):
        text = f"(float[16, 8] x) => (float[16, 8] y) {{ y = {op}(x, w) }}"
        return saved(Path(), text, w=np.arange(8, dtype=np.float32))

    misread = onnx.load(save("Sub"))
    save("Add")
    config = {"workload": {"file": "m.onnx"}, "target": "tiny"}
    result = autosched.tune(config, out="right", trials=1, report=False)
    verdict = autosched.verify("m.onnx", "right/lowered.mlir")
    assert verdict and verdict.onnx_reader == result.summary["onnx_reader"] == "agrees"
    monkeypatch.setattr(loading, "load_model", lambda _: misread)
    assert "unlike onnxruntime" in autosched.verify("m.onnx", "m.onnx").difference
    with pytest.raises(autosched.VerificationError, match="unlike onnxruntime"):
        autosched.tune(config, out="wrong", trials=1, report=False)
