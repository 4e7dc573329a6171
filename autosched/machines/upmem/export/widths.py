"""Ops on other integers that a DPU takes in 32 bits, the width of its registers.

Its compiler calls a library routine for a 64-bit multiply, however narrow the operands were loaded.
For an op on 8 or 16 bits, it extends the operands again that a load has extended already.
"""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i16, i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.dialect.ranges import Range, limits_of
from autosched.ir.dtypes import dtype_of
from autosched.ir.scalars import constant_of
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.text import grouped
from autosched.machines.upmem.layout.instructions import computed_bytes


def in_32_bits(op: Operation, operands: Sequence[str]) -> str | None:
    """Return the C of an op that is faster in 32 bits, or None for any other."""
    type = op.results[0].type
    if isinstance(op, arith.MuliOp) and type == i64:
        return _wide_product(op, operands)
    if computed := computed_bytes(op):
        factors = (
            f"reloaded_{'i8' if isinstance(x.owner, arith.ExtSIOp) else 'u8'}({text})"
            if x in computed
            else text
            for x, text in zip(op.operands, operands, strict=True)
        )
        return f"mul_i32({', '.join(factors)})"
    if isinstance(op, arith.MuliOp) and type == i16:
        return f"(int16_t)opaque_i32(mul_i32({', '.join(operands)}))"
    if isinstance(op, arith.MinSIOp | arith.MaxSIOp) and type in (i8, i16):
        extended = (
            f"opaque_i32({text})" if constant_of(value) is None else text
            for value, text in zip(op.operands, operands, strict=True)
        )
        function = "min_i32" if isinstance(op, arith.MinSIOp) else "max_i32"
        return f"({c_type(type).name}){function}({', '.join(extended)})"
    return None


def _wide_product(op: arith.MuliOp, operands: Sequence[str]) -> str | None:
    """The exact value must fit 32 bits."""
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
