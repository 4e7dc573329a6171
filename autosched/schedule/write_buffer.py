from dataclasses import dataclass

from autosched.domains.contractions import why_not_contraction
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.mac import add_marks
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class WriteBuffer(Step):
    """Write the vector of a contraction into the buffer in pieces of `size` elements.

    Channels that need different vectors take turns, so that none waits for another's whole chunk.

    write A[:1024], write B[:1024]   ==>   write A[:512], B[:512], A[512:1024], B[512:1024]
    """

    size: int

    def rewrite(self, compute: ComputeOp) -> None:
        refuse(why_not_contraction(compute))
        add_marks(compute, piece=self.size)
