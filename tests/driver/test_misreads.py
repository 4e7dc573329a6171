"""A run whose program an earlier front end built wrongly is neither resumed nor exported."""

import shutil

import numpy as np
import pytest
from xdsl.dialects import arith, math
from xdsl.rewriter import Rewriter

import autosched
from autosched import InputError
from autosched.driver import inputs
from autosched.passes import offload
from tests.harness import STORED
from tests.mlir_files import written
from tests.onnx_models import saved

FMA = """func.func @f(%x: tensor<64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %r = math.fma %x, %x, %y : tensor<64xf32>
  return %r : tensor<64xf32> }"""


def test_a_run_that_split_its_fma_is_refused(tmp_path, monkeypatch):
    def split_and_normalize(function, normalize=offload.normalize):
        for op in [op for op in function.walk() if isinstance(op, math.FmaOp)]:
            product = arith.MulfOp(op.a, op.b)
            Rewriter.replace_op(op, [product, arith.AddfOp(product, op.c)])
        normalize(function)

    workload = {"file": str(written(tmp_path, FMA))}
    config, run = {"workload": workload, "target": "tiny", "objective": "device"}, tmp_path / "run"
    with monkeypatch.context() as earlier:
        earlier.setattr(offload, "normalize", split_and_normalize)
        earlier.setattr(inputs, "READER_VERSION", 1)
        autosched.tune(config, trials=1, out=run)
    with pytest.raises(InputError, match=r"misread math\.fma"):
        autosched.tune(config, trials=2, out=run)
    with pytest.raises(InputError, match=r"misread math\.fma"):
        autosched.export(run, tmp_path / "c")


SELECT = """func.func @f(%x: tensor<64xi32>) -> tensor<64xi32> {
  %k = arith.constant dense<50256> : tensor<64xi32>
  %is = arith.cmpi eq, %x, %k : tensor<64xi32>
  %r = arith.select %is, %k, %x : tensor<64xi1>, tensor<64xi32>
  return %r : tensor<64xi32> }"""
RELU6 = "(float[64] x) => (float[64] y) <float low = {0}, float high = {HIGH}> { y = Clip(x, low, high) }"


@pytest.fixture
def tune_as_before(monkeypatch):
    """It makes a run as the versions did that kept no hash of its files."""

    def tune(path):
        config = {"workload": {"file": str(path)}, "target": "tiny", "objective": "device"}
        with monkeypatch.context() as earlier:
            earlier.setattr(inputs, "READER_VERSION", 1)
            earlier.setattr(inputs, "files_digest", lambda _: None)
            return config, autosched.tune(config, trials=1, out=path.parent / "run").folder

    return tune


@pytest.mark.parametrize("kind", ["mlir", "onnx"])
def test_an_edit_that_no_input_shows_is_refused_and_is_no_misreading(
    tmp_path, tune_as_before, kind
):
    def write(number):
        if kind == "mlir":
            return written(tmp_path, SELECT.replace("50256", number))
        return saved(tmp_path, RELU6.replace("HIGH", number))

    config, run = tune_as_before(write("50256"))
    write("1001000")
    with pytest.raises(InputError, match=r"(?s)^(?!.*misread).*workload"):
        autosched.tune(config, trials=2, out=run)
    autosched.export(run, tmp_path / "c")
    x = np.full(64, 60000, "i4" if kind == "mlir" else "f4")
    assert autosched.compile(run)(x)["result0"][0] == (60000 if kind == "mlir" else 50256)


def test_a_misread_run_without_its_file_is_stopped_or_doubted(tmp_path, caplog):
    project = shutil.copytree(STORED, tmp_path / "project")
    (project / "fd7b002/mask.mlir").unlink(), (project / "fd7b002/resize.onnx").unlink()
    with pytest.raises(InputError, match="misread, as onnxruntime showed"):
        autosched.export(project / "fd7b002/results/resize", project / "c")
    autosched.export(project / "fd7b002/results/mask", project / "c")
    assert "misread i1 in a named op" in caplog.text


def test_a_recorded_difference_stops_an_export_whatever_the_file_holds(tmp_path, tune_as_before):
    _, run = tune_as_before(saved(tmp_path, RELU6.replace("HIGH", "6")))
    text = (run / "result.json").read_text()
    (run / "result.json").write_text(text.replace('"agrees"', '"differs"'))
    with pytest.raises(InputError, match="misread, as onnxruntime showed"):
        autosched.export(run, tmp_path / "c")
