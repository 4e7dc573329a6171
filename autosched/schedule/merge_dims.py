from dataclasses import dataclass
from math import prod

from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import exprs
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.ir.dialect.transform import MergeDimsOp
from autosched.ir.dtypes import row_major
from autosched.schedule.step import Step, dim_at


@dataclass(frozen=True)
class MergeDims(Step):
    """Make one dimension of those from `first` to `last`.

    %a[(i, j) -> (j)] on hierarchy<4x8>   ==>   %a[(i) -> (i mod 8)] on hierarchy<32>
    """

    op = MergeDimsOp
    first: int
    last: int

    def rewrite(self, compute: ComputeOp) -> None:
        first, last, old = self.first, self.last, compute.hierarchy
        dim_at(compute, first)
        dim_at(compute, last)
        if first >= last:
            raise ScheduleError(f"name the outer dimension first: {first} is not before {last}")
        parts = old[first : last + 1]
        hierarchy = (*old[:first], prod(parts), *old[last + 1 :])
        new = exprs(dims_of(hierarchy))
        digits = [new[first] // unit % n for unit, n in zip(row_major(parts), parts, strict=True)]
        substitute_dims(compute, hierarchy, [*new[:first], *digits, *new[first + 1 :]])
