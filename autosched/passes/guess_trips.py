"""Guessing the trips of loops that divide an array among them, as the rows of a CSR matrix do."""

from math import prod

from xdsl.dialects import arith, func, scf
from xdsl.ir import SSAValue

from autosched.ir.analysis.access import Load, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import index_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.trips import GUESSED_TRIPS, mark_trips, marked_trips
from autosched.ir.dtypes import shape_of


def guess_trips(function: func.FuncOp) -> None:
    """Where each run of a loop starts as the one before ends, the runs cover its arrays once."""
    for compute in computes_in(function).values():
        for loop in (op for op in compute.walk() if isinstance(op, scf.ForOp)):
            start, end = _source(loop.lb, compute), _source(loop.ub, compute)
            if not (start and end) or start[0] is not end[0] or not start[1].bounded:
                continue
            gap, variable = end[1] - start[1], index_of(loop.body.block.args[0])
            lengths = [
                length
                for access in accesses_in(loop)
                for index, length in zip(access.indices, shape_of(access.buffer.type), strict=True)
                if index == variable
            ]
            abuts = not gap.terms and gap.constant in start[1].terms.values()
            if abuts and lengths and marked_trips(loop, GUESSED_TRIPS) is None:
                runs = prod(var.extent for var in start[1].vars)
                step = max(index_of(loop.step).low, 1)
                mark_trips(loop, min(lengths) / runs / step, GUESSED_TRIPS)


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
