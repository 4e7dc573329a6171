from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import i8, i16, i32, i64
from xdsl.ir import SSAValue

from autosched.domains.inner_loops import narrowable_products
from autosched.errors import ScheduleError
from autosched.ir.analysis.loops import before, erase
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.ranges import Range
from autosched.ir.dtypes import wrapped
from autosched.ir.scalars import build_constant, build_signless_cast
from autosched.passes.normalize import remove_dead_code
from autosched.schedule.step import Step


@dataclass(frozen=True)
class NarrowProducts(Step):
    """Multiply in 32 bits wherever a 64-bit product is known to fit them.

    %p = arith.muli %a, %b : i64   ==>   %p = extsi (arith.muli (trunci %a), (trunci %b) : i32)
    """

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        return object()  # Its ranges follow from the whole program.

    def rewrite(self, compute: ComputeOp) -> None:
        if not (products := narrowable_products(compute)):
            raise ScheduleError("no i64 product is known to fit 32 bits; see workload.ranges")
        for product, ranges in products.items():
            builder = before(product)
            left, right = (_factor(builder, *x) for x in zip(product.operands, ranges, strict=True))
            narrow = builder.insert(arith.MuliOp(left, right)).result
            product.result.replace_all_uses_with(build_signless_cast(builder, narrow, i64))
            erase(product)
        remove_dead_code(compute)


def _factor(builder: Builder, value: SSAValue, ends: Range) -> SSAValue:
    """Return a factor as `i32`. A short one shows its width, which bounds a multiply's steps."""
    if isinstance(value.owner, arith.ConstantOp):
        return build_constant(builder, wrapped(ends[0], i32), i32)
    if ends[0] >= 0 and ends[1] < 1 << 16:
        short = build_signless_cast(builder, value, i8 if ends[1] < 1 << 8 else i16)
        return build_signless_cast(builder, short, i32, unsigned=True)
    return build_signless_cast(builder, value, i32)
