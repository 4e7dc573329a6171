"""Products of `i64` values that a DPU can take in 32 bits.

Its compiler calls a library routine for a 64-bit multiply, however narrow the operands were loaded.
"""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.dialect.ranges import Range, limits_of
from autosched.ir.dtypes import dtype_of
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.export.text import grouped


def narrow_product(op: Operation, operands: Sequence[str]) -> str | None:
    """Return the C of a 64-bit product whose exact value fits 32 bits, or None for any other op."""
    if not isinstance(op, arith.MuliOp) or op.result.type != i64:
        return None
    corners = [x * y for x in _ends(op.lhs) for y in _ends(op.rhs)]
    product = f"mul_i32({', '.join(f'(int32_t){grouped(x)}' for x in operands)})"
    if min(corners) >= -(1 << 31) and max(corners) < 1 << 31:
        return f"(int64_t){product}"
    if min(corners) >= 0 and max(corners) < 1 << 32:
        return f"(int64_t)(uint32_t){product}"
    return None


def _ends(value: SSAValue) -> Range:
    """Return the range of a value read as signed, as far as its extensions show it."""
    if (limits := limits_of(value.type)) is None:
        return -1, 0  # A bit that is set reads as -1.
    if (number := constant_of(value)) is not None:
        return int(number), int(number)
    if isinstance(op := value.owner, arith.ExtSIOp):
        return _ends(op.input)
    if isinstance(op, arith.ExtUIOp):
        low, high = _ends(op.input)
        return (low, high) if low >= 0 else (0, (1 << 8 * dtype_of(op.input.type).itemsize) - 1)
    return limits
