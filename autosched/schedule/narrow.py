from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, IntegerType, StringAttr
from xdsl.ir import Operation, SSAValue

from autosched.domains.axes import Axis, label_of
from autosched.domains.inner_loops import known_range, narrow_type, why_not_narrow
from autosched.ir.analysis.access import build_load, build_store
from autosched.ir.analysis.expr import box, exprs
from autosched.ir.analysis.loops import before, build_nest, erase
from autosched.ir.dialect.cnm import AXES
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.kernel import accesses_to, build_buffer, with_window
from autosched.ir.dtypes import memref_type, shape_of
from autosched.passes.normalize import remove_dead_code
from autosched.schedule.step import Step, operand_at, refuse


@dataclass(frozen=True)
class Narrow(Step):
    """Store, move and multiply an input at the 8 or 16 bits that its values are known to fit.

    The host makes the narrow copy, and does so once for a resident input. The kernel extends
    what it loads, so all arithmetic stays as it was.

    ins(%a : memref<64xi32>) { %x = load %a }
        ==>   %b = trunci %a;  ins(%b : memref<64xi8>) { %x = extsi (load %b) : i8 to i32 }
    """

    operand: int

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        return tuple(known_range(origin_of(array)) for array in arrays)

    def rewrite(self, compute: ComputeOp) -> None:
        operands, number = compute.distribution, self.operand
        operand = operand_at(compute, number)
        refuse(why_not_narrow(compute, number))
        window, narrow = operand.window, narrow_type(operand)
        assert narrow is not None
        element = IntegerType(narrow.bits)
        copy = _truncated(before(compute), window.root, element)
        operands[number] = with_window(
            compute, replace(operand, host=copy), replace(window, root=copy)
        )
        old = compute.kernel.args[number]
        new = compute.kernel.insert_arg(memref_type(element, window.shape), number)
        new.name_hint, extend = old.name_hint, arith.ExtSIOp if narrow.is_signed else arith.ExtUIOp
        for access in reversed(accesses_to(old, compute)):
            builder, wide = before(access.op), access.op.results[0]
            loaded = build_load(builder, new, access.indices)
            wide.replace_all_uses_with(
                builder.insert(extend(loaded, cast(IntegerType, wide.type))).result
            )
            erase(access.op)
        remove_dead_code(compute)
        compute.kernel.erase_arg(old)
        compute.distribute(compute.hierarchy, operands)


def _truncated(host: Builder, source: SSAValue, element: IntegerType) -> SSAValue:
    """Build a copy of a memref in a narrower type."""
    points = box("element", shape_of(source.type))
    copy = build_buffer(host, element, shape_of(source.type), source.name_hint)
    assert isinstance(copy.owner, Operation)
    labels = (label_of(Axis(source, axis)) for axis in range(len(points)))
    copy.owner.attributes[AXES] = ArrayAttr(StringAttr(label or "") for label in labels)
    builder, at = build_nest(host, points)
    value = builder.insert(arith.TruncIOp(build_load(builder, source, at(exprs(points))), element))
    build_store(builder, value.result, copy, at(exprs(points)))
    return copy
