from dataclasses import dataclass

from autosched.domains.legality import why_not_peel_reduction
from autosched.ir.analysis.loops import name_loop, tile_loop, trips, var_of, wrap_in_loop
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import hoist_loop, pass_variable
from autosched.schedule.step import Reference, Step, loop_at, outer_name, quotient, refuse


@dataclass(frozen=True)
class PeelReduction(Step):
    """Run a loop of the kernel in `factor` launches, each with its part of the inputs.

    do (%x: memref<64xi32>, %sum) { for %k = 0 to 64 { … } }
        ==>   affine.for %t = 0 to 4 { do (%x: memref<16xi32>, %sum) { for %k = 0 to 16 { … } } }
    """

    loop: Reference
    factor: int

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        refuse(why_not_peel_reduction(compute, loop))
        size = quotient(trips(loop), self.factor)
        name = outer_name(compute, var_of(loop), "host")
        pass_variable(compute, loop)
        outer, _ = tile_loop(loop, size)
        host = wrap_in_loop([compute], compute, self.factor, parallel=False, name="t")
        name_loop(host, name)
        hoist_loop(compute, outer, var_of(host).expr, compute.hierarchy)
