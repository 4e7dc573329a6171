from dataclasses import dataclass

from autosched.ir.analysis.expr import exprs
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.ir.dialect.transform import ExpandDimOp
from autosched.schedule.step import Step, dim_at, quotient


@dataclass(frozen=True)
class ExpandDim(Step):
    """Split a dimension of the workgroup in two, with `factor` outermost.

    %a[(i) -> (i)] on hierarchy<32>   ==>   %a[(i, j) -> (i * 8 + j)] on hierarchy<4x8>
    """

    op = ExpandDimOp
    dim: int
    factor: int

    def rewrite(self, compute: ComputeOp) -> None:
        old, at = compute.hierarchy, self.dim
        inner = quotient(dim_at(compute, at).extent, self.factor)
        hierarchy = (*old[:at], self.factor, inner, *old[at + 1 :])
        new = exprs(dims_of(hierarchy))
        substitute_dims(
            compute, hierarchy, [*new[:at], new[at] * inner + new[at + 1], *new[at + 2 :]]
        )
