"""The instructions that a leaf issues for the ops of a kernel."""

from collections.abc import Mapping
from math import frexp

from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import IntegerAttr, i1, i8, i32, i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load
from autosched.ir.analysis.loops import index_of, is_folded
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.kernel import is_computed_with
from autosched.ir.dtypes import INDEX, computed_in, dtype_of, is_float, is_half
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.layout import executed

BYTEWISE_COSTS = {"access_cycles": 6, "multiply_i8_cycles": 10, "integer_cycles": 9}
"""Beyond the two loads and the sum that the IR shows."""
UNSIGNED_DIVISIONS = arith.DivUIOp | arith.RemUIOp | arith.CeilDivUIOp
DIVISION_STEPS = {"divide": 1, "divide_i64": 21}
"""The instructions of one step of the SDK's divisions."""
SIGN_OPS = {"arith.negf", "math.absf", "math.copysign"}
"""These are priced as integer ops, but their C converts a half like that of any other op."""

_FREE = {"arith.constant", "arith.trunci", "arith.bitcast", "affine.apply"}
_WIDENING = arith.ExtSIOp | arith.ExtUIOp
_EXTREMA = arith.MinSIOp | arith.MaxSIOp | arith.MinUIOp | arith.MaxUIOp
_SHIFTS = arith.ShLIOp | arith.ShRSIOp | arith.ShRUIOp
_BASIC = arith.AddfOp | arith.SubfOp | arith.MulfOp | arith.DivfOp
_MOST_SHIFTS = 7
_DIVISIONS = ("div", "rem")
_INDEX_BITS = 16
"""An index that is divided is taken to have so many bits."""


def instructions_of(op: Operation) -> Mapping[str, float]:
    """Return what one execution of an arithmetic op pays. Indices are part of an access."""
    if isinstance(op, scf.IfOp):
        return {"integer_cycles": _branch(op.cond)}
    if isinstance(op, affine.MinOp):
        return {"integer_cycles": 1}
    if op.name in _FREE or op.dialect_name() not in ("arith", "math"):
        return {}
    if isinstance(op, arith.IndexCastOp):
        return _index_cast(op)
    if all(x.type == INDEX and is_folded(x) and not is_computed_with(x) for x in op.results):
        return {}
    if isinstance(op, _WIDENING) and isinstance(op.input.owner, Load):
        return {}  # A load widens by itself.
    if isinstance(op, arith.ExtUIOp) and op.input.type == i1 and op.result.type != i64:
        return {}  # A register holds a bit as 0 or 1.
    types = [value.type for value in (*op.operands, *op.results)]
    is_wide = any(type != INDEX and dtype_of(type).itemsize == 8 for type in types)
    if isinstance(op, arith.SelectOp):
        has_constant = any(constant_of(value) is not None for value in (op.lhs, op.rhs))
        return {"integer_cycles": select_instructions(_branch(op.cond), is_wide and has_constant)}
    floats = [dtype.itemsize for dtype in map(dtype_of, map(computed_in, types)) if is_float(dtype)]
    if floats and op.name not in SIGN_OPS:
        return _on_floats(op, f"f{8 * max(floats)}")
    if isinstance(op, arith.MuliOp):
        return _multiply(op, is_wide)
    if any(word in op.name for word in (*_DIVISIONS, "ipowi")):
        return _divide(op, "divide_i64" if is_wide else "divide")
    if isinstance(op, _EXTREMA):  # A running extremum seldom changes.
        return {"integer_cycles": 1 + is_wide + (0 if _accumulates(op) else 0.5)}
    if isinstance(op, _SHIFTS) or (op.dialect_name() == "math" and not floats):
        return {"integer_cycles": executed.instructions(*executed.row_names(op))}
    return {"integer_cycles": 1 + (is_wide and not isinstance(op, _WIDENING))}


def select_instructions(branch: int, has_wide_constant: bool) -> float:
    """A select skips a move half of the time. A 64-bit constant is first made by two moves."""
    return branch + (2 if has_wide_constant else 0.5)


def _branch(condition: SSAValue) -> int:
    """Return the instructions of a branch. A comparison that serves it alone branches by itself."""
    return 0 if isinstance(condition.owner, arith.CmpiOp) and condition.has_one_use() else 1


def _accumulates(op: Operation) -> bool:
    user = op.results[0].get_user_of_unique_use()
    return user is not None and accumulation_of(user) is not None


def _index_cast(op: arith.IndexCastOp) -> Mapping[str, float]:
    """An index from data is tested and added to an address. A counter's value takes a move."""
    if op.result.type != INDEX:
        return {"integer_cycles": 1} if is_computed_with(op.result) else {}
    return {} if is_folded(op.result) and index_of(op.result).bounded else {"integer_cycles": 2}


def combining_instructions(step: Operation) -> Mapping[str, float]:
    """Return what a reduction's op pays where both of its operands are loaded partial results."""
    if not isinstance(step, arith.MuliOp):
        return instructions_of(step)
    size = dtype_of(step.result.type).itemsize
    return {"multiply_i8_cycles": 1} if size == 1 else _library_multiply(8 * size, size == 8, 32)


def _on_floats(op: Operation, type: str) -> Mapping[str, float]:
    """An op with no constant of its own pays those of its family, in proportion to its length."""
    paid, families = half_conversions(op), _float_families(op)
    if paid and isinstance(op, arith.ExtFOp | arith.TruncFOp) and type == "f32":
        return paid
    share = 1.0
    if families != ["math"] and not isinstance(op, _BASIC):
        unit = sum(executed.instructions_in(f"{type}_{family}") for family in families)
        share = max(executed.instructions(*executed.row_names(op)) - 1, 0) / unit
        paid["integer_cycles"] = paid.get("integer_cycles", 0) + 1
    return paid | {f"{type}_{family}_cycles": share for family in families}


def half_conversions(op: Operation) -> dict[str, float]:
    """Return what an op pays to extend its half operands to f32, and to round its result."""
    operands = (value.type for value in op.operands if constant_of(value) is None)
    rows = [f"arith.extf {type} f32" for type in operands if is_half(type)]
    rows += [f"arith.truncf f32 {type}" for type in op.result_types if is_half(type)]
    count = sum(map(executed.instructions, rows))
    return {"integer_cycles": count, "half_conversion_cycles": len(rows)} if rows else {}


def _float_families(op: Operation) -> list[str]:
    if op.name == "math.fma":
        return ["multiply", "add"]
    if isinstance(op, arith.MulfOp) or (isinstance(op, arith.DivfOp) and _has_reciprocal(op.rhs)):
        return ["multiply"]
    if any(word in op.name for word in _DIVISIONS):
        return ["divide"]
    rounds = any(word in op.name for word in ("ceil", "floor", "round", "trunc"))
    return ["math" if op.dialect_name() == "math" and not rounds else "add"]


def _has_reciprocal(divisor: SSAValue) -> bool:
    """The compiler multiplies by the reciprocal of a power of two, since that is exact."""
    constant = None if is_half(divisor.type) else constant_of(divisor)
    return constant is not None and abs(frexp(constant)[0]) == 0.5


def _divide(op: Operation, divide: str) -> Mapping[str, float]:
    if op.name == "math.ipowi":
        return {f"{divide}_cycles": 1}
    if (divisor := _integer(op.operands[1])) is not None and executed.is_power_of_two(divisor):
        return {"integer_cycles": executed.instructions(*executed.row_names(op))}
    return {f"{divide}_cycles": 1, f"{divide}_bit_cycles": _division_steps(op, divisor)}


def _division_steps(op: Operation, divisor: int | None) -> float:
    """Return the mean steps for operands that are spread evenly over their types."""
    is_signed = not isinstance(op, UNSIGNED_DIVISIONS)
    above, below = (_magnitude_bits(value, is_signed) for value in op.operands)
    if divisor is not None:
        excess = above - (abs(divisor) if is_signed else divisor % (1 << below)).bit_length()
        return excess + 0.5 ** (excess + 1) if excess >= 0 else 0
    excess = above - below
    return excess + 1 + 0.5**excess / 3 if excess >= 0 else 0.5**-excess * 4 / 3


def _magnitude_bits(value: SSAValue, is_signed: bool) -> int:
    if isinstance(value.owner, arith.ExtUIOp):
        return _magnitude_bits(value.owner.input, False)
    if isinstance(value.owner, arith.ExtSIOp) and is_signed:
        return _magnitude_bits(value.owner.input, True)
    return _INDEX_BITS if value.type == INDEX else 8 * dtype_of(value.type).itemsize - is_signed


def _multiply(op: arith.MuliOp, is_wide: bool) -> Mapping[str, float]:
    """Return the cheapest way that the compiler finds. The last resort is a library call."""
    if BYTEWISE in op.attributes:
        return BYTEWISE_COSTS
    widths = sorted(map(_loaded_bits, op.operands))
    extension = {"integer_cycles": 1} if is_wide and widths[1] <= 16 else {}
    if widths[1] <= 8:
        return {"multiply_i8_cycles": 1, **extension}
    for constant in (number for value in op.operands if (number := _integer(value)) is not None):
        if (steps := _shifts_and_adds(constant)) <= _MOST_SHIFTS:
            return {"integer_cycles": steps * (1 + is_wide)}
    if computed := computed_bytes(op):
        return {"multiply_i8_cycles": 1, "access_cycles": 2 * len(computed)}
    bits = min(map(_unsigned_bits, op.operands))
    return {**_library_multiply(widths[1], is_wide, bits), **extension}


def computed_bytes(op: Operation) -> list[SSAValue]:
    """Return the factors of an `i32` product of two bytes that are not loaded, such as nibbles.

    The compiler has its 8-bit multiply only for loads, so the C stores and loads each of these.
    """
    if not isinstance(op, arith.MuliOp) or op.result.type != i32:
        return []
    if not all(isinstance(x := y.owner, _WIDENING) and x.input.type == i8 for y in op.operands):
        return []
    return [value for value in op.operands if _loaded_bits(value) > 8]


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
