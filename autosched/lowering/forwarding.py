"""Leaving data on the device, where a later launch wants it where an earlier one had it."""

from collections.abc import Mapping
from math import prod

from xdsl.dialects import func, memref
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import after, before, erase, move, precedes
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.cnm import GatherOp, LaunchOp, ScatterOp, Transfer
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.padded import PaddedCopy, padded_copies
from autosched.ir.dtypes import Shape, row_major


def forward_buffers(function: func.FuncOp) -> None:
    """A scatter of what a buffer holds already goes, and so does a gather that nothing reads.

    Of the scatters of one array only the latest is remembered, so that its copies do not pile up.
    Two padded copies of an array count as one if they are padded alike.
    """
    held: dict[SSAValue, list[Transfer]] = {}
    effects, copies = (
        {op: effects_of(op) for op in function.body.block.ops},
        padded_copies(function),
    )
    copied_out = {copy.copy_out: copy for copy in copies.values()}
    for op in (op for op in effects if op.parent and op not in copied_out):
        is_input = isinstance(op, ScatterOp) and _only_feeds(op)
        if not (isinstance(op, Transfer) and (is_input or isinstance(op, GatherOp))):
            for written in effects[op][1]:
                held.pop(written, None)
            continue
        copy = copies.get(root_of(op.host))
        kept = held.get(root := copy.source.root if copy else root_of(op.host), [])
        if isinstance(op, GatherOp):
            held[root] = [op]
        elif source := next((x for x in kept if _holds(x, op, copies)), None):
            _reuse(source, op)
            _drop_copy(copy)
        else:
            held[root] = [*(x for x in kept if isinstance(x, GatherOp)), op]
    read: set[SSAValue] = set()
    for op in (op for op in reversed(effects) if op.parent):
        transfers = copied_out[op].transfers if op in copied_out else [op]
        is_forwarded = any(isinstance(x, GatherOp) and _is_forwarded(x) for x in transfers)
        if is_forwarded and all(_is_unread(root, read) for root in effects[op][1]):
            erase(op)
        else:
            read |= effects[op][0]


def _is_unread(root: SSAValue, read: set[SSAValue]) -> bool:
    return isinstance(root.owner, memref.AllocOp) and root not in read


def _drop_copy(copy: PaddedCopy | None) -> None:
    """Erase the ops that fill a padded copy, once its only scatter is gone."""
    if copy and len(copy.transfers) == 1 and not copy.copy_out:
        for op in filter(None, (copy.copy_in, *copy.tails)):
            erase(op)


def _only_feeds(scatter: ScatterOp) -> bool:
    """Whether no launch writes the buffer."""
    users = (use.operation for use in scatter.buffer.uses)
    return not any(isinstance(op, LaunchOp) and scatter.buffer in op.outputs for op in users)


def _is_forwarded(gather: GatherOp) -> bool:
    users = [use.operation for use in gather.buffer.uses]
    return any(
        isinstance(user, cnm.RegroupOp)
        or (isinstance(user, LaunchOp) and gather.buffer in user.inputs)
        for user in users
    )


def _holds(earlier: Transfer, scatter: Transfer, copies: Mapping[SSAValue, PaddedCopy]) -> bool:
    """Whether the units of the device hold, element for element, what the scatter would bring."""
    old, new = buffer_type(earlier.buffer), buffer_type(scatter.buffer)
    have, want = earlier.window, scatter.window
    arrays = [copies[x.root].content if x.root in copies else x.root for x in (have, want)]
    if arrays[0] != arrays[1] or old.total_bytes != new.total_bytes or old.level != new.level:
        return False
    if old.workgroup == new.workgroup:
        return old == new and _address(earlier) == _address(scatter)
    # The partials of neighbouring leaves, which one of them takes over.
    same_units = earlier.dims[:-1] == scatter.dims[:-1] and len(earlier.dims) == len(scatter.dims)
    if not same_units or old.level.data or not isinstance(earlier, GatherOp):
        return False
    group, rest = divmod(earlier.dims[-1].extent, scatter.dims[-1].extent)
    # The slots keep their padded rows, so the new buffer must have the same ones.
    if rest or _squeezed(want.shape) != _squeezed((group, *have.shape)):
        return False
    member, element = Var.below("member", group), Var.below("element", prod(have.shape))
    leaf = {earlier.dims[-1]: scatter.dims[-1].expr * group + member.expr}
    within = {Var.below("element", prod(want.shape)): member.expr * element.extent + element.expr}
    return _address(earlier).substitute(leaf) == _address(scatter).substitute(within)


def _squeezed(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent > 1)


def _address(transfer: Transfer) -> Expr:
    """Where on the host the nth element of a leaf's buffer belongs."""
    window = transfer.window
    element = Var.below("element", prod(window.shape)).expr
    units = zip(row_major(window.shape), window.shape, strict=True)
    return window.address([element // unit % extent for unit, extent in units])


def _reuse(source: Transfer, scatter: Transfer) -> None:
    buffer, workgroup = scatter.buffer, scatter.workgroup
    replacement = source.buffer
    if source.workgroup.type != workgroup.type:
        regroup = cnm.RegroupOp.create(operands=[source.buffer], result_types=[buffer.type])
        replacement = before(scatter).insert(regroup).result
        replacement.name_hint = buffer.name_hint
    erase(scatter)
    buffer.replace_all_uses_with(replacement)
    assert isinstance(buffer.owner, Operation)
    erase(buffer.owner)
    if source.workgroup is not workgroup:
        _join(source.workgroup, workgroup)


def _join(producer: SSAValue, consumer: SSAValue) -> None:
    """The producer's buffers live as long as the consumer. Equal workgroups become one."""
    (first,), (second,) = _frees(producer), _frees(consumer)
    if precedes(first, second):
        move([first], after(second))
    kept, dropped = producer.owner, consumer.owner
    assert isinstance(kept, Operation) and isinstance(dropped, Operation)
    if producer.type == consumer.type:
        if precedes(dropped, kept):
            move([kept], before(dropped))
        erase(second)
        consumer.replace_all_uses_with(producer)
        erase(dropped)


def _frees(workgroup: SSAValue) -> list[Operation]:
    users = (use.operation for use in workgroup.uses)
    return [user for user in users if isinstance(user, cnm.FreeWorkgroupOp)]
