from dataclasses import dataclass, replace

from autosched.domains.classes import fresh_name, names_in
from autosched.domains.legality import why_not_absorb
from autosched.ir.analysis.expr import exprs
from autosched.ir.analysis.loops import (
    Loop,
    before,
    defined_in,
    erase,
    loop_name,
    move,
    trips,
    var_of,
)
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import redistribute, with_window
from autosched.schedule.step import Step, refuse


@dataclass(frozen=True)
class Absorb(Step):
    """Make the host loop around a compute its first dimension: undo `peel_left`.

    affine.for %t = 0 to 4 { symbols [%t] %a[(j)[t] -> (t, j)] on hierarchy<8> }
        ==>   %a[(i, j) -> (i, j)] on hierarchy<4x8>
    """

    def rewrite(self, compute: ComputeOp) -> None:
        refuse(why_not_absorb(compute))
        loop = compute.parent_op()
        assert isinstance(loop, Loop)
        hierarchy = (trips(loop), *compute.hierarchy)
        values = dict(zip((var_of(loop), *compute.dims), exprs(dims_of(hierarchy)), strict=True))
        operands, names = compute.distribution, names_in(compute).values()
        move([compute], before(loop))
        for position, operand in enumerate(operands):
            window = replace(operand.window, offset=operand.window.offset.substitute(values))
            host = window.root if defined_in(operand.host, loop) else operand.host
            operands[position] = with_window(compute, replace(operand, host=host), window)
        redistribute(compute, hierarchy, operands)
        name = fresh_name(loop_name(loop) or "host", names)
        compute.name_dims([name, *compute.dim_names])
        erase(loop)
