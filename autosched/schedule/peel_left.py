from dataclasses import dataclass

from autosched.domains.legality import why_not_peel_left
from autosched.ir.analysis.expr import exprs
from autosched.ir.analysis.loops import var_of, wrap_in_loop
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.ir.dialect.transform import PeelLeftOp
from autosched.schedule.step import Step, dim_at, refuse


@dataclass(frozen=True)
class PeelLeft(Step):
    """Turn the first dimension of the workgroup into a loop on the host.

    %a[(i, j) -> (i, j)] on hierarchy<4x8>
        ==>   affine.for %t = 0 to 4 { symbols [%t] %a[(j)[t] -> (t, j)] on hierarchy<8> }
    """

    op = PeelLeftOp

    def rewrite(self, compute: ComputeOp) -> None:
        dim, rest = dim_at(compute, 0), compute.hierarchy[1:]
        refuse(why_not_peel_left(compute, dim))
        loop = wrap_in_loop([compute], compute, dim.extent, parallel=False, name="t")
        substitute_dims(compute, rest, exprs([var_of(loop), *dims_of(rest)]))
