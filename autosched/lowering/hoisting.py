"""Moving transfers out of the host loops that they do not change with."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import Loop, after, before, defined_in, loops_in, move
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.cnm import GatherOp, ScatterOp, Transfer
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import touches, writes


def hoist_transfers(function: func.FuncOp) -> None:
    """An input is scattered before the loop; an accumulator is also gathered after it."""
    for loop in reversed(loops_in(function)):
        transfers = [op for op in loop.body.block.ops if isinstance(op, Transfer)]
        for transfer in transfers:
            _hoist_view(transfer.host, loop)
        for buffer in dict.fromkeys(transfer.buffer for transfer in transfers):
            own = [transfer for transfer in transfers if transfer.buffer is buffer]
            if _can_leave(loop, own):
                for transfer in own:
                    move(
                        [transfer], before(loop) if isinstance(transfer, ScatterOp) else after(loop)
                    )


def _hoist_view(value: SSAValue, loop: Loop) -> None:
    """Move a view before the loop, unless its offsets or its source change in it."""
    if defined_in(value, loop) and isinstance(op := value.owner, Operation) and is_pure(op):
        for operand in op.operands:
            _hoist_view(operand, loop)
        if not any(defined_in(operand, loop) for operand in op.operands):
            move([op], before(loop))


def _can_leave(loop: Loop, transfers: list[Transfer]) -> bool:
    """`transfers` are those of one buffer: its scatter, its gather, or both."""
    if any(defined_in(value, loop) for transfer in transfers for value in transfer.operands):
        return False
    is_gathered = any(isinstance(transfer, GatherOp) for transfer in transfers)
    return _is_left_alone(root_of(transfers[0].host), loop, transfers if is_gathered else ())


def _is_left_alone(root: SSAValue, loop: Loop, writers: Sequence[Operation]) -> bool:
    """Whether the loop's other ops let a memref stay on the device, where `writers` write it.

    They may read one that has no writers.
    """
    uses = touches if writers else writes
    return not any(uses(op, root) for op in loop.body.block.ops if op not in writers)


def outermost_left(compute: ComputeOp, operand: Operand) -> Operation:
    """Return the outermost of the program's own loops that an operand's transfers will leave.

    Where they leave none, that is the compute itself.
    """
    left, root = compute, operand.window.root
    while isinstance(loop := left.parent_op(), Loop):
        moves = any(defined_in(var.key, loop) for var in operand.window.offset.vars)
        writers = [left] if operand.is_output else []
        if moves or defined_in(root, loop) or not _is_left_alone(root, loop, writers):
            break
        left = loop
    return left
