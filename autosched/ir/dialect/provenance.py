"""Which values depend on a function's arguments, and not on indices and constants alone.

The analysis follows values through memory, since a schedule passes indices to leaves in tables.
"""

from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import buffers_of
from autosched.ir.analysis.loops import ancestors, function_around
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect import cnm
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import origin_of

_Node = SSAValue | Operation
"""A value, or an op. A loop or a branch depends on what decides whether its body runs."""


def is_from_data(op: Operation) -> bool:
    """Whether data reaches the op's operands, or the condition of an `scf.while`."""
    function = function_around(op)
    return op in _reached(function)


@memoized
def _reached(function: func.FuncOp) -> set[_Node]:
    targets = defaultdict[_Node, list[_Node]](list)
    for op in ops_in(function):
        for source, target in _flows(op):
            targets[source].append(target)
    reached, pending = set[_Node](), list[_Node](function.args)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            pending += targets[node]
    return reached


def _flows(op: Operation) -> Iterator[tuple[_Node, _Node]]:
    if isinstance(op, cnm.LaunchOp | ComputeOp):
        outside = op.buffers if isinstance(op, cnm.LaunchOp) else (*op.inputs, *op.outputs)
        for buffer, argument in zip(outside, op.body.block.args, strict=True):
            yield from ((buffer, argument), (argument, origin_of(buffer)))
        return
    yield from ((operand, op) for operand in op.operands)
    arguments = (value for region in op.regions for block in region.blocks for value in block.args)
    yield from ((op, value) for value in (*op.results, *arguments))
    if isinstance(op, cnm.RegroupOp):
        yield op.result, op.source
    elif isinstance(op, scf.ConditionOp) and (loop := op.parent_op()):
        yield op, loop
    elif isinstance(op, scf.YieldOp) and (branch := op.parent_op()):
        yield from zip(op.operands, branch.results, strict=False)
    for written in _written_by(op):
        yield from ((decider, origin_of(written)) for decider in (op, *ancestors(op)))


def _written_by(op: Operation) -> list[SSAValue]:
    if isinstance(op, cnm.Transfer):
        return [op.host if isinstance(op, cnm.GatherOp) else op.buffer]
    return [buffer for buffer, is_written in buffers_of(op) if is_written]
