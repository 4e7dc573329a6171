from dataclasses import dataclass
from functools import partial

from autosched.domains.staging import other_side, why_not_unstage
from autosched.ir.analysis.access import Access
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import erase
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import (
    accesses_to,
    is_staging,
    move_local,
    redirect_all,
    staged_tiles,
)
from autosched.passes.normalize import remove_dead_code, sink
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class Unstage(Step):
    """Compute from memory again: undo `stage` and `stage_elements`.

    for %kt { %tile = alloca; copy %a[%kt * 16][16] to %tile; for %k { %tile[%k] } }
        ==>   for %kt { for %k { %a[%kt * 16 + %k] } }
    """

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        for tile in reversed(staged_tiles(compute)):
            refuse(why_not_unstage(compute, tile))
            accesses = accesses_to(tile, compute)
            copies = [access for access in accesses if is_staging(access.op)]
            if not copies:
                move_local(tile, accesses, space=None)
                continue
            uses, far = [a for a in accesses if a not in copies], other_side(copies[0])
            redirect_all(uses, far.buffer, partial(_in_buffer, copies[0], far))
            for copy in copies:
                erase(copy.op)
            remove_dead_code(compute)
        sink(compute.kernel)


def _in_buffer(near: Access, far: Access, use: Access) -> list[Expr]:
    """Where a use of the tile falls in the buffer, given both sides of a copy."""
    pairs = zip(near.indices, use.indices, strict=True)
    points = {point: index for copied, index in pairs for point in copied.vars}
    return [index.substitute(points) for index in far.indices]
