from dataclasses import dataclass, replace

from autosched.domains.legality import why_not_share
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.step import Step, operand_at, refuse


@dataclass(frozen=True)
class Share(Step):
    """Keep one copy of an input for the `level` innermost dimensions. Level 0 undoes it.

    %x[(i, j) -> (i)] on hierarchy<64x16>:   1,024 copies   ==>   64 copies, at level 1
    """

    operand: int
    level: int

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        operand, rank = operand_at(compute, self.operand), len(compute.dims)
        if not 0 <= self.level <= rank:
            raise ScheduleError(f"there is no level {self.level}: the workgroup has {rank}")
        refuse(why_not_share(compute, self.operand, self.level))
        operands = compute.distribution
        operands[self.operand] = replace(operand, level=self.level)
        compute.distribute(compute.hierarchy, operands)
