"""Giving each iteration of a loop its own copy of a temporary that it writes before it reads.

for %i { %t[] = …; … %t[] … }   ==>   for %i { %u = alloca; %u[] = …; … %u[] …; %t[] = %u[] }
"""

from collections.abc import Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.access import (
    Access,
    Store,
    accesses_in,
    build_load,
    build_store,
    footprint,
)
from autosched.ir.analysis.expr import Expr, box, exprs
from autosched.ir.analysis.loops import (
    Loop,
    before,
    build_nest,
    defined_in,
    erase,
    loops_in,
    statements,
    terminator_of,
    var_of,
)
from autosched.ir.dialect.kernel import (
    Allocation,
    build_local,
    by_buffer,
    is_overwritten,
    is_register,
    redirect_all,
)
from autosched.ir.dtypes import element_of, memref_type
from autosched.passes.normalize import remove_dead_code
from autosched.passes.rectangular import is_guard


def privatize(function: func.FuncOp, nests: Sequence[Operation]) -> None:
    """Privatize the temporaries of nests that hold no copy or fill, and drop their dead stores."""
    temporaries: list[SSAValue] = []
    for nest in nests:
        for loop in reversed([op for op in nest.walk() if isinstance(op, Loop)]):
            for buffer, accesses in by_buffer(accesses_in(loop)).items():
                is_private = not defined_in(buffer, loop) and _privatize(loop, accesses)
                if is_private or is_register(buffer):
                    temporaries.append(buffer)
    for buffer in dict.fromkeys(temporaries):
        users = [use.operation for use in buffer.uses if function.is_ancestor(use.operation)]
        if isinstance(buffer.owner, Allocation) and all(isinstance(op, Store) for op in users):
            for store in users:
                erase(store)
    for nest in nests:
        remove_dead_code(nest)
        for loop in reversed(loops_in(nest)):
            if not statements(loop.body.block):
                erase(loop)


def _privatize(loop: Loop, accesses: Sequence[Access]) -> bool:
    old, var = accesses[0].buffer, var_of(loop)
    if var.extent == 1 or all(access.writes for access in accesses):
        return False
    part = footprint(accesses, lambda other: other == var or not defined_in(other.key, loop))
    if part.checked or any(var in offset.vars for offset in part.offsets):
        return False
    # Over a triangle, an iteration's work stands under a guard, and so must its copy.
    guards = (op for op in loop.body.block.ops if is_guard(op))
    scope = next((op for op in guards if all(op.is_ancestor(x.op) for x in accesses)), loop)
    if not is_overwritten(accesses, prod(part.shape), scope):
        return False
    type = memref_type(element_of(old.type), tuple(part.shape[axis] for axis in part.axes))
    body = scope.regions[0].block
    new = build_local(Builder(InsertPoint.at_start(body)), type, old.name_hint)
    redirect_all(accesses, new, part.squeezed)
    points = box("private", part.shape)
    builder, at = build_nest(before(terminator_of(body)), points)
    inner: list[Expr] = at(exprs(points))
    outer = [
        start + n * step for start, n, step in zip(part.offsets, inner, part.steps, strict=True)
    ]
    build_store(builder, build_load(builder, new, [inner[axis] for axis in part.axes]), old, outer)
    return True
