"""A run whose program an earlier front end built wrongly is neither resumed nor exported."""

import pytest
from xdsl.dialects import arith, math
from xdsl.rewriter import Rewriter

import autosched
from autosched import InputError
from autosched.driver import inputs
from autosched.passes import offload
from tests.mlir_files import written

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
