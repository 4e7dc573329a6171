"""Guessing the trips of loops that have no constant bounds, once, so that no step changes them."""

from math import prod

from xdsl.dialects import arith, func, scf
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import Load, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import ancestors, index_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Kernel
from autosched.ir.dialect.trips import (
    GUESSED_TRIPS,
    DataLoop,
    ends_by_data,
    mark_trips,
    marked_trips,
)
from autosched.ir.dtypes import is_shaped, shape_of


def guess_trips(function: func.FuncOp) -> None:
    for loop in (op for op in function.walk() if isinstance(op, DataLoop)):
        if isinstance(loop, scf.ForOp) and not ends_by_data(loop):
            if marked_trips(loop) is None:
                span = index_of(loop.ub) - index_of(loop.lb)
                mark_trips(loop, max(max(span.low, 0) + span.high, 0) / 2 / _step(loop))
        elif marked_trips(loop, GUESSED_TRIPS) is None:
            scope = next(op for op in ancestors(loop) if isinstance(op, Kernel | func.FuncOp))
            elements = _row_length(loop, scope) or _longest_axis(scope.body.block)
            if isinstance(scope, func.FuncOp):  # Its longest axis may be a model's vocabulary.
                elements = min([elements, *_indexed_lengths(loop)])
            mark_trips(loop, elements / _step(loop), GUESSED_TRIPS)


def _step(loop: DataLoop) -> int:
    return max(index_of(loop.step).low, 1) if isinstance(loop, scf.ForOp) else 1


def _longest_axis(block: Block) -> int:
    return max((n for x in block.args if is_shaped(x.type) for n in shape_of(x.type)), default=1)


def _indexed_lengths(loop: DataLoop) -> list[int]:
    """Return the lengths of the axes whose index is a loop's variable."""
    if not isinstance(loop, scf.ForOp):
        return []
    variable = index_of(loop.body.block.args[0])
    return [
        length
        for access in accesses_in(loop)
        for index, length in zip(access.indices, shape_of(access.buffer.type), strict=True)
        if index == variable
    ]


def _row_length(loop: DataLoop, scope: Operation) -> float | None:
    """Where each run of a loop starts as the one before ends, as the rows of a CSR matrix do, the
    runs cover its arrays once."""
    if not (isinstance(loop, scf.ForOp) and isinstance(scope, ComputeOp)):
        return None
    start, end = _source(loop.lb, scope), _source(loop.ub, scope)
    if not (start and end) or start[0] is not end[0] or not start[1].bounded:
        return None
    gap, lengths = end[1] - start[1], _indexed_lengths(loop)
    abuts = not gap.terms and gap.constant in start[1].terms.values()
    return min(lengths) / prod(var.extent for var in start[1].vars) if abuts and lengths else None


def _source(bound: SSAValue, compute: ComputeOp) -> tuple[SSAValue, Expr] | None:
    """Return the host's memref from which a bound is loaded, and its address there."""
    op = bound.owner
    if isinstance(op, arith.IndexCastOp | arith.ExtSIOp | arith.ExtUIOp):
        return _source(op.operands[0], compute)
    if not isinstance(op, Load):
        return None
    (access,) = accesses_of(op)
    for argument, operand in zip(compute.kernel.args, compute.distribution, strict=True):
        if argument is access.buffer:
            return operand.window.root, operand.window.address(access.indices)
    return None
