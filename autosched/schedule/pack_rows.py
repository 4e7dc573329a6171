from dataclasses import dataclass

from autosched.domains.contractions import why_not_pack_rows
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.mac import add_marks
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class PackRows(Step):
    """Lay an input of a contraction in the rows of the banks, in chunks of `size` terms.

    A row holds a chunk for each of `batches` matrices, and for as many of their outputs as fit,
    up to `outputs`. The last chunk of a sum may be shorter.

    size 128, outputs 2:   row 0 = W[0, :128] W[1, :128];   row 1 = W[2, :128] W[3, :128];   …
    """

    operand: int
    size: int
    batches: int = 1
    outputs: int = 1

    def rewrite(self, compute: ComputeOp) -> None:
        if self.operand not in (0, 1):
            raise ScheduleError(f"there is no input {self.operand}: a contraction has 2")
        refuse(why_not_pack_rows(compute, self.operand, self.batches, self.outputs))
        sizes = {"chunk": self.size, "batches": self.batches, "outputs": self.outputs}
        add_marks(compute, matrix=self.operand, **sizes)
