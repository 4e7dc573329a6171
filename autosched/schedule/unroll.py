from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, i64

from autosched.domains.inner_loops import why_not_unroll
from autosched.ir.analysis.loops import UNROLL, trips
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.step import Reference, Step, loop_at, quotient, refuse


@dataclass(frozen=True)
class Unroll(Step):
    """Have the device's code run `factor` iterations of a loop as one.

    Unrolling a loop with others inside jams them, which makes a register tile: the copies keep
    their accumulators in registers, and share their loads. The loop itself stays as it is.
    The factor 1 keeps a short loop rolled, which the device's compiler would unroll whole.

    for %k = 0 to 64 { … }   ==>   for %k = 0 to 64 { … } {cnm.unroll = 8}
    """

    loop: Reference
    factor: int

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        quotient(trips(loop), self.factor)
        refuse(why_not_unroll(compute, loop))
        loop.attributes[UNROLL] = IntegerAttr(self.factor, i64)
