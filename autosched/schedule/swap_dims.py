from dataclasses import dataclass

from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import permute_dims
from autosched.schedule.step import Reference, Step, dim_at


@dataclass(frozen=True)
class SwapDims(Step):
    """Exchange two dimensions of the workgroup.

    %a[(i, j) -> (i, j)] on hierarchy<4x8>   ==>   %a[(j, i) -> (i, j)] on hierarchy<8x4>
    """

    first: Reference
    second: Reference

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        first, second = dim_at(compute, self.first), dim_at(compute, self.second)
        exchanged = {first: second, second: first}
        permute_dims(compute, [exchanged.get(dim, dim) for dim in compute.dims])
