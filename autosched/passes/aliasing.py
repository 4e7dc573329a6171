"""Keeping the order of a linalg op that reads elements which it also writes.

A compute copies its inputs before it runs. That is the same as linalg's loops only if no iteration
reads what another has written. Any other op becomes plain loops on one leaf, over whole memrefs,
and the dependence analysis then decides what may be reordered.
"""

from collections.abc import Collection, Sequence
from math import gcd

from xdsl.builder import Builder
from xdsl.dialects import func
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Store
from autosched.ir.analysis.expr import Expr, box, exprs, from_map
from autosched.ir.analysis.loops import before, defined_in
from autosched.ir.analysis.proofs import injective
from autosched.ir.analysis.views import layout_of, root_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import is_in_kernel, wrap_in_compute
from autosched.ir.dtypes import is_shaped, row_major, shape_of
from autosched.ir.text.mlir import blaming
from autosched.passes.normalize import expand_structured


def serialize_overlapping(function: func.FuncOp) -> None:
    """Make ordered loops of each linalg op that reads what it writes. All must be on memrefs."""
    for op in list(function.walk()):
        if isinstance(op, LinalgStructuredOperation) and not isinstance(op, FillOp):
            with blaming(op):
                if not _reads_what_it_writes(op):
                    continue
                if not is_in_kernel(op):
                    _wrap(op)
                expand_structured(op, in_order=True)


def _used_in_body(op: LinalgStructuredOperation) -> list[SSAValue]:
    values = (value for inner in op.body.walk() for value in inner.operands)
    return [value for value in values if is_shaped(value.type) and not defined_in(value, op)]


def _reads_what_it_writes(op: LinalgStructuredOperation) -> bool:
    for number, output in enumerate(op.outputs, len(op.inputs)):
        if any(_may_overlap(value, output) for value in _used_in_body(op)):
            return True
        for other, value in enumerate(op.inputs):
            if _may_overlap(value, output) and not _is_in_place(op, other, number):
                return True
    return False


def _is_in_place(op: LinalgStructuredOperation, read: int, written: int) -> bool:
    """Return whether each iteration reads the element that it alone writes."""
    loops, maps = box("loop", op.get_static_loop_ranges()), op.get_indexing_maps().data
    source, target = (
        layout_of(op.operands[n]).address(from_map(maps[n].data, exprs(loops)))
        for n in (read, written)
    )
    return source == target and injective([target], loops)


def _may_overlap(first: SSAValue, second: SSAValue) -> bool:
    root = root_of(first)
    if root is not root_of(second):
        return False
    a, b = _addresses(first, "first"), _addresses(second, "second")
    distance = a - b
    if (step := gcd(*distance.terms.values())) and distance.constant % step:
        return False
    # Two views may also lie apart within each row of the memref, as its left and right half do.
    distances = [distance, *(a % row - b % row for row in row_major(shape_of(root.type)))]
    return all(gap.low <= 0 <= gap.high for gap in distances)


def _addresses(view: SSAValue, name: str) -> Expr:
    layout = layout_of(view)
    return layout.address(exprs(box(name, layout.shape)))


def _wrap(op: LinalgStructuredOperation) -> None:
    views = [*(value for value in op.operands if is_shaped(value.type)), *_used_in_body(op)]
    stored = [inner.memref for inner in op.body.walk() if isinstance(inner, Store)]
    wrap_on_whole_memrefs(op, views, set(map(root_of, (*op.outputs, *stored))))


def wrap_on_whole_memrefs(
    op: Operation, views: Sequence[SSAValue], written: Collection[SSAValue]
) -> ComputeOp:
    """Move the op into a compute of one leaf, which holds each memref once."""
    roots = sorted(dict.fromkeys(map(root_of, views)), key=lambda root: root in written)
    compute = wrap_in_compute(op, [Operand(root, (), root in written) for root in roots])
    local: dict[SSAValue, SSAValue] = dict(zip(roots, compute.kernel.args, strict=True))
    for root in roots:
        local[root].name_hint = root.name_hint
    for view in views:
        _clone_view(before(op), view, local)
    for inner in op.walk():
        inner.operands = [local.get(value, value) for value in inner.operands]
    return compute


def _clone_view(builder: Builder, view: SSAValue, local: dict[SSAValue, SSAValue]) -> None:
    if view not in local:
        owner = view.owner
        assert isinstance(owner, Operation)
        _clone_view(builder, owner.operands[0], local)
        builder.insert(owner.clone(local))
