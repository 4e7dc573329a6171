"""How the loops of a compute on the host are arranged, so that a C compiler vectorizes them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from xdsl.dialects import arith, memref
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Access, Load, accesses_in, is_pure
from autosched.ir.analysis.loops import (
    Loop,
    ancestor_in,
    ancestors,
    index_of,
    is_index_arithmetic,
    loops_in,
    statements,
    trips,
    var_of,
)
from autosched.ir.analysis.views import View, root_of
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dtypes import shape_of
from autosched.ir.upstream.syntax import AffineParallelOp

_SHORTEST_VECTOR_LOOP = 8
_MOST_STACK_ELEMENTS = 1 << 14


def runs_innermost(loop: Loop) -> bool:
    """Whether a parallel loop may move inside its inner loops, and walks memory better there.

    for j { s = 0; for k { s += a[k] * b[k, j] }; y[j] = f(s) }
        ==>   for j { s[j] = 0 }; for k, j { s[j] += a[k] * b[k, j] }; for j { y[j] = f(s[j]) }
    """
    inner = loops_in(loop)
    if not (isinstance(loop, AffineParallelOp) and inner and trips(loop) > 1):
        return False
    now = moved = 0
    for access in accesses_in(loop):
        around = [op for op in ancestors(access.op) if isinstance(op, Loop) and trips(op) > 1]
        if around[0] is not loop:
            now, moved = now + _jumps(access, around[0]), moved + _jumps(access, loop)
    scalars = sum(isinstance(op, memref.AllocaOp) for op in loop.walk())
    fits = scalars * trips(loop) <= _MOST_STACK_ELEMENTS
    return now > moved == 0 and fits and all(_can_split(x.body.block) for x in (loop, *inner))


def _jumps(access: Access, loop: Loop) -> bool:
    """Whether an access keeps a loop from running on whole vectors."""
    stride = access.address.stride(var_of(loop))
    is_gathered = not (stride or access.address.bounded)
    return stride not in (0, 1) or is_gathered or trips(loop) < _SHORTEST_VECTOR_LOOP


def invariant_ops(loop: Loop, body: Sequence[Operation]) -> list[Operation]:
    """Return the loads and the scalar ops of a body that give the same in each iteration."""
    written, found = effects_of(loop)[1], list[Operation]()
    varying: set[SSAValue] = {loop.body.block.args[0]}
    for op in body:
        is_fixed = is_pure(op) or (isinstance(op, Load) and root_of(op.memref) not in written)
        if is_fixed and not any(_varies(value, varying) for value in op.operands):
            found.append(op)
        else:
            varying.update(op.results)
    return found


def _varies(value: SSAValue, varying: set[SSAValue]) -> bool:
    """An index may have been computed in another part of the loop."""
    return value in varying or any(var.key in varying for var in index_of(value).vars)


def parts_of(block: Block) -> Iterator[list[Operation]]:
    """Yield each loop and each local by itself, and the runs of statements between them."""
    for stands_alone, ops in groupby(statements(block), _stands_alone):
        run = list(ops)
        yield from ([op] for op in run) if stands_alone else [run]


def _stands_alone(op: Operation) -> bool:
    return isinstance(op, Loop | memref.AllocaOp)


def _can_split(block: Block) -> bool:
    """Whether the parts of a block pass data to each other only in memory, or in local scalars."""
    for part in parts_of(block):
        for op in part:
            if isinstance(op, memref.AllocaOp | memref.AllocOp):
                if shape_of(op.memref.type) or not _stands_alone(op):
                    return False
            elif not (isinstance(op, arith.ConstantOp) or _is_loop_index(op)):
                users = (use.operation for result in op.results for use in result.uses)
                if isinstance(op, View) or any(ancestor_in(block, x) not in part for x in users):
                    return False
    return True


def _is_loop_index(op: Operation) -> bool:
    return is_index_arithmetic(op) and index_of(op.results[0]).bounded
