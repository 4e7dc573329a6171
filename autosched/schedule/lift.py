from dataclasses import dataclass

from autosched.domains.legality import why_not_lift
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import lift_loop
from autosched.schedule.step import Reference, Step, loop_at, refuse


@dataclass(frozen=True)
class Lift(Step):
    """Make a parallel loop of the kernel the last dimension of the workgroup: undo `peel_right`.

    %a[(i) -> (i)] on hierarchy<4> do (%x: memref<8xi32>) { parallel %j { … %x[%j] … } }
        ==>   %a[(i, j) -> (i, j)] on hierarchy<4x8> do (%x: memref<i32>) { … %x[] … }
    """

    loop: Reference = 0

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        refuse(why_not_lift(compute, loop))
        lift_loop(compute, loop)
