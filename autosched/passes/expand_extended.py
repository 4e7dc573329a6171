"""`arith`'s ops of two results, as ops of one result each.

%low, %high = arith.mulsi_extended %a, %b : i32

%low  = muli %a, %b
%high = trunci(shrui(muli(extsi %a, extsi %b), 32))
"""

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.dtypes import INDEX
from autosched.ir.scalars import build_constant, build_signless_cast

Extended = arith.MulSIExtendedOp | arith.MulUIExtendedOp | arith.AddUIExtendedOp


def build_result(builder: Builder, op: Extended, number: int, a: SSAValue, b: SSAValue) -> SSAValue:
    """Build one of the op's two results from these scalars."""
    if isinstance(op, arith.AddUIExtendedOp):
        total = builder.insert(arith.AddiOp(a, b)).result
        return builder.insert(arith.CmpiOp(total, a, "ult")).result if number else total
    if number == 0:
        return builder.insert(arith.MuliOp(a, b)).result
    is_unsigned = isinstance(op, arith.MulUIExtendedOp)
    bits = a.type.bitwidth if isinstance(a.type, IntegerType) else 64
    wide = i64 if a.type in (i64, INDEX) else IntegerType(max(2 * bits, 8))
    x, y = (build_signless_cast(builder, value, wide, is_unsigned) for value in (a, b))
    if bits == 64:
        high = _high_of_64_bits(builder, x, y, is_unsigned)
    else:
        product = builder.insert(arith.MuliOp(x, y))
        high = builder.insert(arith.ShRUIOp(product, build_constant(builder, bits, wide))).result
    return build_signless_cast(builder, high, a.type, is_unsigned)


def _high_of_64_bits(builder: Builder, a: SSAValue, b: SSAValue, is_unsigned: bool) -> SSAValue:
    """No type is twice as wide, so multiply the halves, as Hacker's Delight does in 8-2."""
    width, mask = (build_constant(builder, number, i64) for number in (32, (1 << 32) - 1))
    shift = arith.ShRUIOp if is_unsigned else arith.ShRSIOp

    def emit(op: Operation) -> SSAValue:
        return builder.insert(op).results[0]

    def halves(x: SSAValue) -> tuple[SSAValue, SSAValue]:
        return emit(shift(x, width)), emit(arith.AndIOp(x, mask))

    def product_plus(x: SSAValue, y: SSAValue, term: SSAValue) -> SSAValue:
        return emit(arith.AddiOp(emit(arith.MuliOp(x, y)), term))

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    carry = emit(arith.ShRUIOp(emit(arith.MuliOp(a_low, b_low)), width))
    upper, middle = halves(product_plus(a_high, b_low, carry))
    carry = emit(shift(product_plus(a_low, b_high, middle), width))
    return emit(arith.AddiOp(product_plus(a_high, b_high, upper), carry))
