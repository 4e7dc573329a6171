"""Clearing a buffer on the device, where the host would scatter zeros."""

from math import prod

from xdsl.dialects import func
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation

from autosched.ir.analysis.expr import box, exprs
from autosched.ir.analysis.loops import Loop, before, erase, following, loops_between, var_of
from autosched.ir.analysis.proofs import injective
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.cnm import GatherOp, ScatterOp, SetZeroOp
from autosched.ir.dialect.effects import fills_with_zeros, touches, writes
from autosched.ir.dtypes import shape_of

_FILLS = Kinds(FillOp)


def clear_on_device(function: func.FuncOp) -> None:
    for fill in _FILLS.within(function):
        root = root_of(fill.outputs[0])
        if not fills_with_zeros(fill, root):
            continue
        user = next((op for op in following(fill) if touches(op, root)), None)
        if user is not None:
            _clear(fill, user)


def _clear(fill: FillOp, user: Operation) -> None:
    """`user` is the next op that touches the zeros: a scatter, or host loops around one."""
    root = fill.outputs[0]
    users = [op for op in user.walk() if not isinstance(op, Loop) and touches(op, root)]
    scatter = users[0] if users else None
    loops = loops_between(scatter, fill.parent_op()) if scatter else None
    if not isinstance(scatter, ScatterOp) or loops is None or len(users) > 2:
        return
    gather = next((op for op in following(scatter) if touches(op, root)), None)
    paired = (
        isinstance(gather, GatherOp)
        and gather.buffer is scatter.buffer
        and gather.window == scatter.window
    )
    tile = box("tile", scatter.window.shape)
    points = (*map(var_of, loops), *buffer_type(scatter.buffer).holders, *tile)
    address = scatter.window.address(exprs(tile))
    once = (
        paired and users[1:] in ([], [gather]) and address.bounded and injective([address], points)
    )
    if writes(user, root) and not once:
        return
    before(scatter).insert(SetZeroOp.create(operands=[scatter.buffer]))
    erase(scatter)
    if once and prod(var.extent for var in points) == prod(shape_of(root.type)):
        erase(fill)
