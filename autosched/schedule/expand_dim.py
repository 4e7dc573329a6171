from dataclasses import dataclass

from autosched.ir.analysis.expr import exprs
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.schedule.step import Reference, Step, dim_at, outer_name, quotient


@dataclass(frozen=True)
class ExpandDim(Step):
    """Split a dimension of the workgroup in two, with `factor` outermost.

    %a[(i) -> (i)] on hierarchy<32>   ==>   %a[(i, j) -> (i * 8 + j)] on hierarchy<4x8>
    """

    dim: Reference
    factor: int
    outer: str | None = None
    """The name of the outer part. By default that of `i` is `i.outer`."""

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        dim, old, names = dim_at(compute, self.dim), compute.hierarchy, compute.dim_names
        at, inner = compute.dims.index(dim), quotient(dim.extent, self.factor)
        hierarchy = (*old[:at], self.factor, inner, *old[at + 1 :])
        names.insert(at, outer_name(compute, dim, "outer", self.outer))
        new = exprs(dims_of(hierarchy))
        values = [*new[:at], new[at] * inner + new[at + 1], *new[at + 2 :]]
        substitute_dims(compute, hierarchy, names, values)
