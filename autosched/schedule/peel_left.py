from dataclasses import dataclass

from autosched.domains.legality import why_not_peel_left
from autosched.ir.analysis.expr import exprs
from autosched.ir.analysis.loops import name_loop, var_of, wrap_in_loop
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.schedule.step import Reference, Step, dim_at, refuse


@dataclass(frozen=True)
class PeelLeft(Step):
    """Turn a dimension of the workgroup, by default the first, into a loop on the host.

    %a[(i, j) -> (i, j)] on hierarchy<4x8>
        ==>   affine.for %t = 0 to 4 { symbols [%t] %a[(j)[t] -> (t, j)] on hierarchy<8> }
    """

    dim: Reference = 0

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        dim = dim_at(compute, self.dim)
        refuse(why_not_peel_left(compute, dim))
        at, hierarchy, names = compute.dims.index(dim), compute.hierarchy, compute.dim_names
        loop = wrap_in_loop([compute], compute, dim.extent, parallel=False, name="t")
        name_loop(loop, names.pop(at))
        rest = (*hierarchy[:at], *hierarchy[at + 1 :])
        values = list(dims_of(rest))
        values.insert(at, var_of(loop))
        substitute_dims(compute, rest, names, exprs(values))
