from dataclasses import dataclass
from itertools import pairwise

from autosched.domains.dependence import Kind, dependence_of
from autosched.domains.legality import why_not_reorder
from autosched.errors import ScheduleError
from autosched.ir.analysis.loops import (
    before,
    build_loop,
    erase,
    inside,
    loops_in,
    move,
    only_loop,
    statements,
    trips,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.upstream.syntax import AffineParallelOp
from autosched.schedule.step import Reference, Step, loop_at, refuse


@dataclass(frozen=True)
class Reorder(Step):
    """Put perfectly nested loops of the kernel in the order of `loops`, outermost first.

    loops [1, 0]:   for %i { for %k { … } }   ==>   for %k { for %i { … } }
    """

    loops: tuple[Reference, ...]

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        order = [loop_at(compute, reference) for reference in self.loops]
        nest = sorted(order, key=loops_in(compute).index)
        if not nest or any(only_loop(a.body.block) is not b for a, b in pairwise(nest)):
            raise ScheduleError(f"the loops {list(self.loops)} are not one perfect nest")
        if order == nest:
            return
        with read_only():
            refuse(why_not_reorder(compute, nest, order))
            parallel = [
                isinstance(loop, AffineParallelOp)
                and dependence_of(loop, nest[0]).kind == Kind.PARALLEL
                for loop in order
            ]
        builder = before(nest[0])
        for loop, is_parallel in zip(order, parallel, strict=True):
            variable = loop.body.block.args[0]
            new = build_loop(builder, trips(loop), is_parallel, variable.name_hint)
            new.attributes = dict(loop.attributes)
            variable.replace_all_uses_with(new.body.block.args[0])
            builder = inside(new)
        move(statements(nest[-1].body.block), builder)
        erase(nest[0])
