from dataclasses import dataclass

from autosched.domains.contractions import why_not_contraction
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.mac import STATIONARY, add_marks
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class Accumulate(Step):
    """Compute `size` sums of a contraction at a time, and keep what is `stationary` in place.

    "accumulators":   for vector { for sums { for chunk { write the buffer; multiply } read } }
    "buffer":         for vector { for chunk { write the buffer; for sums { multiply; read } } }
    "row":            for chunk { for row { for vector { write the buffer; multiply; read } } }
    """

    size: int
    stationary: str

    keyword_fields = ("stationary",)

    def rewrite(self, compute: ComputeOp) -> None:
        if self.stationary not in STATIONARY:
            words = ", ".join(STATIONARY)
            raise ScheduleError(f"'{self.stationary}' cannot stay in place; choose from {words}")
        refuse(why_not_contraction(compute))
        add_marks(compute, accumulators=self.size, stationary=self.stationary)
