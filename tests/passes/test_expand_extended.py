"""`arith`'s ops of two results, against Python's integers and MLIR's runner."""

from itertools import product

import numpy as np
import pytest

from tests.harness import assert_same, execute, offloaded
from tests.ir.test_scalars import DTYPES, edge_values
from tests.mlir_files import assert_gives
from tests.mlir_tools import needs_mlir, run_with_mlir

OPS = ("mulsi", "mului", "addui")


def pairs(dtype):
    anything = np.frombuffer(np.random.default_rng(0).bytes(8 * dtype.itemsize), dtype)
    values = edge_values(dtype) if dtype.kind == "b" else [*edge_values(dtype), *anything]
    return list(np.array(list(product(values, repeat=2))).T.copy())


@pytest.mark.parametrize("type", ["i1", "i8", "i16", "i32", "i64", "index"])
@pytest.mark.parametrize("op", OPS)
def test_on_tensors_of_dynamic_size(op, type, tmp_path):
    a, b = pairs(DTYPES[type])
    t, bits = f"tensor<?x{type}>", 1 if type == "i1" else 8 * a.itemsize
    second = "tensor<?xi1>" if op == "addui" else t
    text = f"""func.func @f(%a: {t}, %b: {t}) -> ({t}, {second}) {{
      %low, %high = arith.{op}_extended %a, %b : {t}{f", {second}" * (op == "addui")}
      return %low, %high : {t}, {second} }}"""
    x, y = (v.astype(np.int64).astype(object) % 2**bits for v in (a, b))
    if op == "mulsi":
        x, y = (v - (v >> bits - 1 << bits) for v in (x, y))
    exact = x + y if op == "addui" else x * y
    expected = [(v % 2**bits).astype(np.uint64) for v in (exact, exact >> bits)]
    assert_gives(tmp_path, text, [a, b], expected)


@needs_mlir
@pytest.mark.parametrize("type", ["i32", "i64"])
@pytest.mark.parametrize("op", OPS[:2])
def test_on_scalars_as_mlir(op, type):
    inputs = pairs(DTYPES[type])
    m = f"memref<{inputs[0].size}x{type}>"
    text = f"""func.func @f(%a: {m}, %b: {m}) {{
      linalg.map ins(%a, %b : {m}, {m}) outs(%b : {m}) (%x: {type}, %y: {type}) {{
        %r:2 = arith.{op}_extended %x, %y : {type}
        linalg.yield %r#1 : {type} }}
      return }}"""
    function = offloaded(text)
    assert_same(execute(function, inputs), {"arg1": run_with_mlir(text, function, inputs)["arg1"]})
