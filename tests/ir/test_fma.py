"""`math.fma` rounds once: against exact fractions, MLIR's runner, and in the exported C."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest

from autosched import Schedule
from autosched.ir.fma import fma
from autosched.schedule.schedule import apply_schedule
from tests.harness import execute, offloaded
from tests.ir.test_scalars import DTYPES, edge_values
from tests.machines.upmem.export.exported import needs_compiler
from tests.machines.upmem.export.test_scalars import CHECKED, emulated
from tests.mlir_files import assert_gives
from tests.mlir_tools import needs_mlir, run_with_mlir

FLOATS = ("f16", "bf16", "f32", "f64")


@np.errstate(all="ignore")
def triples(type, count=400):
    """Edge values, any bits, sums that cancel, and ties that only a tiny term breaks."""
    dtype, generator = DTYPES[type], np.random.default_rng(0)
    info, edges = ml_dtypes.finfo(dtype), edge_values(dtype)
    corners = np.array(list(product(edges[[0, 1, 4, 6, 7, 8, 9, 10, 16, 17, 18]], repeat=3))).T
    a, b, c = np.frombuffer(generator.bytes(3 * count * dtype.itemsize), dtype).reshape(3, -1)
    x, y, z = generator.normal(size=(3, count)).astype(dtype)
    odd = (1 + (2 * generator.integers(0, 16, count) + 1) * float(info.eps)).astype(dtype)
    tiny = np.copysign(np.full(count, info.smallest_subnormal), z)
    small = (x.astype(float) * float(info.smallest_normal)).astype(dtype)
    ties = (odd, np.full(count, 1.5, dtype), tiny)
    rows = [corners, (a, b, c), (a, b, -a * b), (x, y, z), (x, y, -x * y), ties, (small, y, tiny)]
    return list(np.concatenate([np.array(row, dtype) for row in rows], 1))


def exactly(a, b, c, info):
    if not np.isfinite([a, b]).all() or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    size = round(abs(exact) / unit) * unit
    return (np.inf if size > Fraction(float(info.max)) else float(size)) * (-1 if exact < 0 else 1)


@np.errstate(all="ignore")
def assert_same_bits(found, expected):
    found, expected = (np.where(x == x, x, np.nan) for x in (found.astype(float), expected))
    np.testing.assert_array_equal(found.view("i8"), expected.astype(float).view("i8"))


def program(type, count):
    m = f"memref<{count}x{type}>"
    return f"""func.func @f(%a: {m}, %b: {m}, %c: {m}) {{
      linalg.map {{ math.fma }} ins(%a, %b, %c : {m}, {m}, {m}) outs(%c : {m})
      return }}"""


@pytest.mark.parametrize("type", FLOATS)
@np.errstate(all="ignore")
def test_it_is_the_exact_result_rounded(type):
    inputs, info = triples(type), ml_dtypes.finfo(DTYPES[type])
    expected = [exactly(*map(float, triple), info) for triple in zip(*inputs, strict=True)]
    assert_same_bits(
        execute(offloaded(program(type, len(expected))), inputs)["arg2"], np.array(expected)
    )


@needs_mlir
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_it_agrees_with_mlir(type):
    inputs = triples(type)
    function = offloaded(text := program(type, inputs[0].size))
    assert_same_bits(fma(*inputs), run_with_mlir(text, function, inputs)["arg2"])


@needs_compiler
@pytest.mark.parametrize("type", FLOATS)
@pytest.mark.parametrize("on_host", [False, True])
def test_the_exported_code_rounds_once(type, on_host, tmp_path):
    inputs = [x[:-3] for x in triples(type)]
    function = offloaded(program(type, inputs[0].size), spread=False)
    schedule = Schedule().on_host() if on_host else Schedule().stage(align=8)
    found = emulated(apply_schedule(function, schedule), inputs, tmp_path, CHECKED)
    assert_same_bits(found["arg2"], fma(*inputs))


def test_a_sum_of_fused_products_keeps_its_order(tmp_path):
    text = """func.func @f(%x: tensor<3x2xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
      %r = linalg.reduce ins(%x : tensor<3x2xf32>) outs(%y : tensor<3xf32>) dimensions = [1]
        (%v: f32, %total: f32) {
          %new = math.fma %v, %v, %total : f32
          linalg.yield %new : f32 }
      return %r : tensor<3xf32> }"""
    x = np.float32([[1 + 2**-12, 2**-12]] * 3)
    assert_gives(tmp_path, text, [x, -(x[:, 0] ** 2)], [[2**-23] * 3])
