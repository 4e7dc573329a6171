"""Each arith and math op, against MLIR's own execution of it."""

import numpy as np
from xdsl.dialects import arith

from autosched.ir.dtypes import dtype_of
from autosched.ir.scalars import _FUNCTIONS
from tests.harness import assert_same, execute, offloaded
from tests.mlir_tools import needs_mlir, run_with_mlir

COUNT = 24
INTEGER = [n for n in _FUNCTIONS if n.endswith("i") or n[5:7] == "ct"]
UNARY = ("math.", "arith.negf")
BINARY_MATH = ("math.atan2", "math.copysign", "math.powf", "math.ipowi")


def _cases():
    for name in sorted(set(_FUNCTIONS) - {"arith.select", "math.fpowi"}):
        type = "i16" if name in INTEGER else "f32"
        unary = name.startswith(UNARY) and name not in BINARY_MATH
        yield f"{name} {'%a' if unary else '%a, %b'} : {type}", type, type
    for kind, type, predicates in (
        ("cmpi", "i16", arith.CMPI_COMPARISON_OPERATIONS),
        ("cmpf", "f32", arith.CMPF_COMPARISON_OPERATIONS),
    ):
        for predicate in predicates:
            yield f"arith.{kind} {predicate}, %a, %b : {type}", type, "i1"
    for cast, old, new in map(str.split, CASTS.split(",")):
        yield f"arith.{cast} %a : {old} to {new}", old, new


CASTS = (
    "extsi i16 i64, extui i16 i64, trunci i16 i8, trunci i16 i1, sitofp i16 f32, uitofp i16 f64,"
)
CASTS += "fptosi f32 i32, extf f32 f64, bitcast f32 i32"


def _operands(op, type):
    generator = np.random.default_rng(0)
    if type == "i16":
        a, b = generator.integers(-32767, 32767, (2, COUNT), np.int16)
        return a, (
            b & 7 if "sh" in op or "pow" in op else (b >> np.arange(COUNT, dtype="i2") % 14) | 1
        )
    a, b = generator.uniform(-3, 3, (2, COUNT)).astype(np.float32)
    a[:4], b[:2] = [0.5, -2.5, 1.5, 0.49999997], [0.5, -2.5]
    if "fptosi" not in op:
        a[4], b[5] = np.nan, np.nan
    return a, b


@needs_mlir
def test_scalar_ops_agree_with_mlir():
    cases, lines, inputs, types = list(_cases()), [], [], []
    for n, (op, old, new) in enumerate(cases):
        stored = "i8" if new == "i1" else new
        types += [f"memref<{COUNT}x{type}>" for type in (old, old, stored)]
        lines.append(f"""affine.for %i = 0 to {COUNT} {{
          %a = affine.load %arg{3 * n}[%i] : {types[-3]}
          %b = affine.load %arg{3 * n + 1}[%i] : {types[-2]}
          %r = {op}
          %s = arith.{"extsi" if new == "i1" else "bitcast"} %r : {new} to {stored}
          affine.store %s, %arg{3 * n + 2}[%i] : {types[-1]} }}""")
        inputs += [*_operands(op, old), None]
    arguments = ", ".join(f"%arg{n}: {type}" for n, type in enumerate(types))
    text = f"func.func @ops({arguments}) {{ {chr(10).join(lines)} return }}"
    function = offloaded(text)
    inputs[2::3] = [np.zeros(COUNT, dtype_of(argument.type)) for argument in function.args[2::3]]
    ours, theirs = execute(function, inputs), run_with_mlir(text, function, inputs)
    for n, (op, *_) in enumerate(cases):
        assert_same({op: ours[f"arg{3 * n + 2}"]}, {op: theirs[f"arg{3 * n + 2}"]})
