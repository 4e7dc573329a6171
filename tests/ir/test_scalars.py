"""Each arith and math op on edge values, against MLIR's own execution of it."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects import arith

from autosched.ir.dtypes import ELEMENTS, epsilon_of, is_float, rounded
from autosched.ir.scalars import _FUNCTIONS, COMBINERS
from tests.harness import execute, offloaded
from tests.mlir_tools import needs_mlir, run_with_mlir

DTYPES = {str(type): dtype for type, dtype in ELEMENTS.items()}
ON_INTEGERS = {name for name in _FUNCTIONS if name.endswith("i") or name[5:7] == "ct"}
ON_INTEGERS -= {"math.fpowi"}
ON_FLOATS = _FUNCTIONS.keys() - ON_INTEGERS - {"arith.select", "math.fpowi"}
BINARY_MATH = ("math.atan2", "math.copysign", "math.powf", "math.ipowi")
EXACT_MATH = ("absf", "copysign", "ceil", "floor", "trunc", "round", "roundeven", "sqrt")
CASTS = {
    "i1": "extsi i32, extui i32, sitofp f32, uitofp f32",
    "i8": "extsi i64, extui i64, trunci i1, sitofp f32, uitofp f64, uitofp f16",
    "i32": "extui i64, trunci i8, sitofp f32, uitofp f32, sitofp f16, bitcast f32",
    "i64": "trunci i16, sitofp f32, uitofp f32, sitofp f64, uitofp f64",
    "f16": "extf f32, extf f64, fptosi i32, fptoui i16, bitcast i16",
    "bf16": "extf f32, fptosi i32, bitcast i16",
    "f32": "fptosi i8, fptosi i64, fptoui i8, fptoui i32, extf f64, truncf f16, truncf bf16",
    "f64": "fptosi i32, fptoui i64, truncf f32, truncf f16",
}


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if not is_float(dtype):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, high // 3, high], dtype)
    info = ml_dtypes.finfo(dtype)
    below_half = 0.5 - epsilon_of(dtype) / 4
    sizes = [0, info.smallest_subnormal, below_half, 0.5, 1, 2.5, 200.7, info.max, np.inf]
    sizes = np.array(list(map(float, sizes)))
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def is_defined(op, a, b, result):
    """Where MLIR defines the op's result. Elsewhere it is poison, or the runner may trap."""
    name = op.split()[0]
    if name in ("arith.fptosi", "arith.fptoui"):
        limits = np.iinfo(f"{'u' if 'ui' in name else 'i'}{result.itemsize}")
        return (a.astype(float) > limits.min - 1) & (a.astype(float) < limits.max + 1)
    if name in ("arith.maxnumf", "arith.minnumf"):
        return (a != 0) | (b != 0)
    if name not in ON_INTEGERS:
        return np.ones(a.shape, bool)
    lowest, minus_one = (True, True) if a.dtype == bool else (np.iinfo(a.dtype).min, -1)
    if "div" in name or "rem" in name:
        overflows = (a == lowest) & (b == minus_one) & name.endswith("si")
        if name == "arith.ceildivsi":  # MLIR 19's expansion overflows beside the extremes.
            overflows = (a <= lowest + 1) | (a == ~lowest)
        return (b != 0) & ~overflows
    if ".sh" in name:
        return (b >= 0) & (b < (1 if a.dtype == bool else 8 * a.itemsize))
    return (a != 0) | (b >= 0) if name == "math.ipowi" else np.ones(a.shape, bool)


def ops_on(type):
    """Yield the text of each op on `%a` and `%b` of this type, with its result's type."""
    on_floats = is_float(DTYPES[type])
    for name in sorted(ON_FLOATS if on_floats else ON_INTEGERS):
        unary = name.startswith(("math.", "arith.negf")) and name not in BINARY_MATH
        if type != "i1" or name not in ("math.ipowi", "arith.ceildivsi"):
            yield f"{name} {'%a' if unary else '%a, %b'} : {type}", type
    predicates = arith.CMPF_COMPARISON_OPERATIONS if on_floats else arith.CMPI_COMPARISON_OPERATIONS
    for predicate in predicates:
        yield f"arith.cmp{'f' if on_floats else 'i'} {predicate}, %a, %b : {type}", "i1"
    for cast, new in map(str.split, CASTS[type].split(",")):
        yield f"arith.{cast} %a : {type} to {new}", new


def program(type, cases, count):
    """Each op reads two rows of `%in`, and writes a memref of its own. Bits are stored as bytes."""
    stored = "i8" if type == "i1" else type
    source = f"memref<{len(cases)}x2x{count}x{stored}>"
    arguments, lines = [f"%in: {source}"], []
    for n, (op, new) in enumerate(cases):
        kept = "i8" if new == "i1" else new
        arguments.append(f"%out{n}: memref<{count}x{kept}>")
        lines.append(f"affine.for %i = 0 to {count} {{")
        for row, name in enumerate("ab"):
            cast = "trunci" if type == "i1" else "bitcast"
            lines.append(f"%{name}0 = affine.load %in[{n}, {row}, %i] : {source}")
            lines.append(f"%{name} = arith.{cast} %{name}0 : {stored} to {type}")
        lines.append(f"%r = {op}")
        lines.append(f"%s = arith.{'extsi' if new == 'i1' else 'bitcast'} %r : {new} to {kept}")
        lines.append(f"affine.store %s, %out{n}[%i] : memref<{count}x{kept}> }}")
    return "\n".join([f"func.func @ops({', '.join(arguments)}) {{", *lines, "return }"])


def assert_agree(op, a, b, ours, theirs):
    """Bit for bit, but for NaNs, and for the last places of the functions that libm computes."""
    same = ours.view(f"u{ours.itemsize}") == theirs.view(f"u{ours.itemsize}")
    if is_float(ours.dtype):
        x, y = ours.astype(float), theirs.astype(float)
        same |= np.isnan(x) & np.isnan(y)
        if op.startswith("math.") and op.split()[0][5:] not in EXACT_MATH:
            near = np.isclose(x, y, 4 * epsilon_of(ours.dtype), 0)
            same |= near & (np.signbit(x) == np.signbit(y))
        if op.startswith(("math.expm1", "math.log1p")):  # The runner adds or subtracts the 1.
            same |= np.isclose(x, y, 4 * epsilon_of(ours.dtype), epsilon_of(ours.dtype))
    wrong = [(a[n], b[n], ours[n], theirs[n]) for n in np.flatnonzero(~same)]
    assert not wrong, op


@needs_mlir
@pytest.mark.parametrize("type", CASTS)
@np.errstate(all="ignore")
def test_scalar_ops_agree_with_mlir(type):
    cases = list(ops_on(type))
    a, b = map(np.array, zip(*product(edge_values(DTYPES[type]), repeat=2), strict=True))
    defined = [is_defined(op, a, b, DTYPES[new]) for op, new in cases]
    safe = [[np.where(at, x, x[at][0]) for x in (a, b)] for at in defined]
    inputs = [np.array(safe, np.int8 if type == "i1" else a.dtype)]
    inputs += [np.zeros(a.size, np.int8 if new == "i1" else DTYPES[new]) for _, new in cases]
    text = program(type, cases, a.size)
    function = offloaded(text)
    ours, theirs = execute(function, inputs), run_with_mlir(text, function, inputs)
    for n, (op, _) in enumerate(cases):
        assert_agree(op, *safe[n], ours[f"arg{n + 1}"], theirs[f"arg{n + 1}"])


@pytest.mark.parametrize("op", [arith.MaximumfOp, arith.MinimumfOp, arith.AddfOp])
def test_folds_order_the_two_zeros(op):
    rows = np.array(list(product([0.0, -0.0], repeat=3)), np.float32)
    signs = np.signbit(rows)
    expected = signs.any(1) if op is arith.MinimumfOp else signs.all(1)
    combiner = COMBINERS[op]
    assert (np.signbit(combiner.fold(rows, (1,), rows.dtype)) == expected).all()
    totals = np.full(len(rows), combiner.neutral(rows.dtype))
    combiner.ufunc.at(totals, np.arange(rows.size) // 3, rows.ravel())
    assert (np.signbit(totals) == expected).all()


def test_ceildivsi_at_the_extremes():
    pairs = [(a, b) for a in (-128, -127, 127) for b in (-128, -3, 2, 127)]
    found = _FUNCTIONS["arith.ceildivsi"](*np.array(pairs, np.int8).T)
    assert found.tolist() == [-(-a // b) for a, b in pairs]


def test_a_double_is_rounded_to_a_half_once():
    tie, nudge = 1 + 2.0**-8, 2.0**-40
    found = rounded(np.array([tie - nudge, tie, tie + nudge, -tie - nudge]), DTYPES["bf16"])
    assert found.astype(float).tolist() == [1, 1, 1 + 2.0**-7, -1 - 2.0**-7]
