from dataclasses import dataclass

from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.arrange import arrange
from autosched.schedule.step import Reference, Step, dim_at


@dataclass(frozen=True)
class MergeDims(Step):
    """Make one dimension of those from `first` to `last`.

    %a[(i, j) -> (j)] on hierarchy<4x8>   ==>   %a[(i) -> (i mod 8)] on hierarchy<32>
    """

    first: Reference
    last: Reference | None = None
    """By default the dimension after `first`."""

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        dims = compute.dims
        first = dims.index(dim_at(compute, self.first))
        last = dims.index(dim_at(compute, first + 1 if self.last is None else self.last))
        if first >= last:
            raise ScheduleError(
                f"name the outer dimension first: {self.first} is not before {self.last}"
            )
        outer, inner = ([[dim] for dim in part] for part in (dims[:first], dims[last + 1 :]))
        arrange(compute, [*outer, dims[first : last + 1], *inner])
