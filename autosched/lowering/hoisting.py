"""Moving transfers out of the host loops that they do not change with."""

from xdsl.dialects import func

from autosched.ir.analysis.loops import Loop, after, before, defined_in, move
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.cnm import GatherOp, ScatterOp, Transfer
from autosched.ir.dialect.effects import touches, writes


def hoist_transfers(function: func.FuncOp) -> None:
    """An input is scattered before the loop; an accumulator is also gathered after it."""
    for loop in [op for op in function.walk(region_first=True) if isinstance(op, Loop)]:
        transfers = [op for op in loop.body.block.ops if isinstance(op, Transfer)]
        for buffer in dict.fromkeys(transfer.buffer for transfer in transfers):
            own = [transfer for transfer in transfers if transfer.buffer is buffer]
            if _can_leave(loop, own):
                for transfer in own:
                    move(
                        [transfer], before(loop) if isinstance(transfer, ScatterOp) else after(loop)
                    )


def _can_leave(loop: Loop, transfers: list[Transfer]) -> bool:
    """`transfers` are those of one buffer: its scatter, its gather, or both."""
    if any(defined_in(value, loop) for transfer in transfers for value in transfer.operands):
        return False
    root = root_of(transfers[0].host)
    if any(isinstance(transfer, GatherOp) for transfer in transfers):
        return not any(touches(op, root) for op in loop.body.block.ops if op not in transfers)
    return not writes(loop, root)
