"""The instructions that a leaf issues for the ops of a kernel."""

from collections.abc import Mapping

from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load
from autosched.ir.analysis.loops import is_folded
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.kernel import is_computed_with
from autosched.ir.dtypes import INDEX, computed_in, dtype_of, is_float, is_half

_FREE = {"arith.constant", "arith.index_cast", "arith.trunci", "arith.bitcast", "affine.apply"}
_WIDENING = arith.ExtSIOp | arith.ExtUIOp
_SIGN_ONLY = {"arith.negf", "math.absf", "math.copysign", "arith.select"}
_MOST_SHIFTS = 7
BYTEWISE_COSTS = {"access_cycles": 6, "multiply_i8_cycles": 10, "integer_cycles": 9}
"""Beyond the two loads and the sum that the IR shows."""
_DIVISIONS = ("div", "rem")
_CONVERSIONS = {"f16": (12, 20), "bf16": (1, 6)}
"""The integer instructions that extend a half to f32, and that round it back. They are assumed."""


def instructions_of(op: Operation) -> Mapping[str, float]:
    """Return what one execution of an arithmetic op pays. Indices are part of an access."""
    if isinstance(op, scf.IfOp | affine.MinOp):
        return {"integer_cycles": 1}
    if op.name in _FREE or op.dialect_name() not in ("arith", "math"):
        return {}
    if all(x.type == INDEX and is_folded(x) and not is_computed_with(x) for x in op.results):
        return {}
    if isinstance(op, _WIDENING) and isinstance(op.input.owner, Load):
        return {}  # A load widens by itself.
    types = [value.type for value in (*op.operands, *op.results)]
    floats = [dtype.itemsize for dtype in map(dtype_of, map(computed_in, types)) if is_float(dtype)]
    if floats and op.name not in _SIGN_ONLY:
        paid = _half_conversions(op)
        only_converts = paid and isinstance(op, arith.ExtFOp | arith.TruncFOp) and max(floats) == 4
        if not only_converts:
            families = ("multiply", "add") if op.name == "math.fma" else (_float_family(op),)
            paid |= {f"f{8 * max(floats)}_{family}_cycles": 1 for family in families}
        return paid
    is_wide = any(type != INDEX and dtype_of(type).itemsize == 8 for type in types)
    by_shift = len(op.operands) == 2 and _is_power_of_two(op.operands[1])
    if isinstance(op, arith.MuliOp):
        return _multiply(op, is_wide)
    if any(word in op.name for word in (*_DIVISIONS, "ipowi")) and not by_shift:
        divide = "divide_i64" if is_wide else "divide"
        steps = {} if op.name == "math.ipowi" else {f"{divide}_bit_cycles": 4 / 3}
        return {f"{divide}_cycles": 1, **steps}
    return {"integer_cycles": 1 + is_wide}


def combining_instructions(step: Operation) -> Mapping[str, float]:
    """Return what a reduction's op pays where both of its operands are loaded partial results."""
    if not isinstance(step, arith.MuliOp):
        return instructions_of(step)
    size = dtype_of(step.result.type).itemsize
    return {"multiply_i8_cycles": 1} if size == 1 else _library_multiply(8 * size, size == 8, 32)


def _half_conversions(op: Operation) -> dict[str, float]:
    """Return what an op pays to extend its half operands to f32, and to round its result.

    Each conversion pays `half_conversion_cycles` on top, which flags the time as extrapolated
    until a target measures that constant.
    """
    counts = [_CONVERSIONS[str(type)][0] for type in op.operand_types if is_half(type)]
    counts += [_CONVERSIONS[str(type)][1] for type in op.result_types if is_half(type)]
    return {"integer_cycles": sum(counts), "half_conversion_cycles": len(counts)} if counts else {}


def _float_family(op: Operation) -> str:
    if isinstance(op, arith.MulfOp):
        return "multiply"
    if any(word in op.name for word in _DIVISIONS):
        return "divide"
    rounds = any(word in op.name for word in ("ceil", "floor", "round", "trunc"))
    return "math" if op.dialect_name() == "math" and not rounds else "add"


def _multiply(op: arith.MuliOp, is_wide: bool) -> Mapping[str, float]:
    """Return the cheapest way that the compiler finds. The last resort is a library call."""
    if BYTEWISE in op.attributes:
        return BYTEWISE_COSTS
    widths = sorted(map(_loaded_bits, op.operands))
    if widths[1] <= 8:
        return {"multiply_i8_cycles": 1}
    for constant in (number for value in op.operands if (number := _integer(value)) is not None):
        if (steps := _shifts_and_adds(constant)) <= _MOST_SHIFTS:
            return {"integer_cycles": steps * (1 + is_wide)}
    return _library_multiply(widths[1], is_wide, min(map(_unsigned_bits, op.operands)))


def _library_multiply(width: int, is_wide: bool, steps: int) -> Mapping[str, float]:
    if width <= 16:
        return {"multiply_i16_cycles": 1}
    if is_wide:
        return {"multiply_cycles": 1, "multiply_i64_cycles": 1}
    return {"multiply_cycles": 1, "multiply_bit_cycles": steps}


def _shifts_and_adds(constant: int) -> int:
    """Count the instructions of a multiply by a constant, with additions alone or with both."""
    size = abs(constant)
    adding = size.bit_count() - (size & 1) + (constant < 0)
    return max(min(adding, (size ^ 3 * size).bit_count()), 1)


def _loaded_bits(value: SSAValue) -> int:
    """Return the width at which the compiler multiplies a value: that of a load or a constant."""
    if isinstance(value.owner, _WIDENING):
        return _loaded_bits(value.owner.input)
    if (constant := _integer(value)) is not None:
        return 8 if -128 <= constant < 256 else 64
    is_loaded = isinstance(value.owner, Load) or dtype_of(value.type).kind == "b"
    return 8 * dtype_of(value.type).itemsize if is_loaded else 64


def _unsigned_bits(value: SSAValue) -> int:
    """Return the steps that the library takes for a value. A negative one takes all 32."""
    if isinstance(value.owner, arith.ExtUIOp):
        return 8 * dtype_of(value.owner.input.type).itemsize
    constant = _integer(value)
    return 32 if constant is None or constant < 0 else constant.bit_length()


def _integer(value: SSAValue) -> int | None:
    owner = value.owner
    if isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr):
        return owner.value.value.data
    return None


def _is_power_of_two(value: SSAValue) -> bool:
    return (constant := _integer(value)) is not None and constant > 0 and constant.bit_count() == 1
