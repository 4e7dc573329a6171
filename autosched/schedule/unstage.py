from dataclasses import dataclass

from autosched.domains.legality import why_not_unstage
from autosched.ir.access import accesses_of
from autosched.ir.compute import ComputeOp
from autosched.ir.kernel import accesses_to, is_staging, move_local, redirect_all, staged_tiles
from autosched.ir.loops import erase
from autosched.ir.normalize import remove_dead_code, sink
from autosched.ir.transform import UnstageOp
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class Unstage(Step):
    """Compute from memory again: undo `stage` and `stage_elements`.

    for %kt { %tile = alloca; copy %a[%kt * 16][16] to %tile; for %k { %tile[%k] } }
        ==>   for %kt { for %k { %a[%kt * 16 + %k] } }
    """

    op = UnstageOp

    def rewrite(self, compute: ComputeOp) -> None:
        for tile in reversed(staged_tiles(compute)):
            refuse(why_not_unstage(compute, tile))
            accesses = accesses_to(tile, compute)
            copies = [access for access in accesses if is_staging(access.op)]
            if not copies:
                move_local(tile, accesses, space=None)
                continue
            near, far = copies[0], accesses_of(copies[0].op)[not copies[0].writes]
            redirect_all(
                [access for access in accesses if access not in copies],
                far.buffer,
                lambda access, near=near, far=far: [
                    index.substitute(
                        {
                            v: at
                            for own, at in zip(near.indices, access.indices, strict=True)
                            for v in own.vars
                        }
                    )
                    for index in far.indices
                ],
            )
            for copy in copies:
                erase(copy.op)
            remove_dead_code(compute)
        sink(compute.kernel)
