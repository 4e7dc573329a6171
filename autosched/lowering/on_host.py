"""A compute that stays on the host, as a loop nest over the host's own memrefs."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import accesses_in, build_copy, redirect
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    UNROLL,
    before,
    build_loop,
    erase,
    inside,
    loops_in,
    move,
    name_loop,
    statements,
    var_of,
)
from autosched.ir.analysis.views import View
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.host import HOST, overwritten_inputs
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dtypes import element_of, shape_of
from autosched.passes.normalize import expand_copy, remove_dead_code

_BULK = Kinds(memref.CopyOp | FillOp)


def lower_on_host(compute: ComputeOp, name: str) -> None:
    """Each dimension of the workgroup becomes a parallel loop. The outermost bears the mark."""
    copies = {root: _copied(root, compute) for root in overwritten_inputs(compute)}
    for op in _BULK.within(compute):
        expand_copy(op)
    remove_dead_code(compute)
    builder, names, leaf = before(compute), iter(compute.dim_names), dict[Var, Expr]()
    outermost = None
    for dim in compute.dims or [Var.below(0, 1)]:
        loop = build_loop(builder, dim.extent, parallel=True, name="i")
        if class_name := next(names, None):
            name_loop(loop, class_name)
        outermost, builder, leaf[dim] = outermost or loop, inside(loop), var_of(loop).expr
    assert outermost is not None
    outermost.attributes[HOST], outermost.location = StringAttr(name), compute.location
    set_nodes(outermost, nodes_of(compute))
    places: dict[SSAValue, tuple[SSAValue, list[Expr]]] = {}
    for argument, operand in zip(compute.kernel.args, compute.distribution, strict=True):
        host = operand.host if operand.is_output else _moved(operand.host, copies, outermost)
        places[argument] = host, [index.substitute(leaf) for index in operand.indices]
    accesses = accesses_in(compute)
    move(statements(compute.kernel), builder)
    for access in reversed(accesses):  # An index may be the result of an earlier load.
        if access.buffer in places:
            host, leading = places[access.buffer]
            redirect(access, host, [*leading, *access.indices])
    for loop in loops_in(outermost):
        loop.attributes.pop(UNROLL, None)
    erase(compute)


def _copied(root: SSAValue, compute: ComputeOp) -> SSAValue:
    copy = build_buffer(before(compute), element_of(root.type), shape_of(root.type), root.name_hint)
    build_copy(before(compute), root, copy)
    return copy


def _moved(view: SSAValue, copies: dict[SSAValue, SSAValue], user: Operation) -> SSAValue:
    """Return the same view of its root's copy, if the root has one."""
    if not isinstance(op := view.owner, View):
        return copies.get(view, view)
    source = _moved(op.operands[0], copies, user)
    if source is op.operands[0]:
        return view
    return before(user).insert(op.clone({op.operands[0]: source})).results[0]
