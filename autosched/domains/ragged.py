"""Whether the leaves of a compute can each get only the part of an array that they run over."""

from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from autosched.domains.scans import why_not_sole_loop
from autosched.ir.analysis.access import Load, accesses_of
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import index_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.trips import ends_by_data


class RaggedLoop(NamedTuple):
    loop: scf.ForOp
    dims: list[Var]
    """The dimensions that its bounds vary with."""
    arrays: list[SSAValue]
    """The kernel's arguments that its variable indexes."""


def ragged_loop(compute: ComputeOp) -> RaggedLoop | None:
    """Return the first loop in the kernel's own block whose bounds come from data."""
    loops = (op for op in compute.kernel.ops if isinstance(op, scf.ForOp) and ends_by_data(op))
    if (loop := next(loops, None)) is None:
        return None
    sources = _arguments(loop.lb) | _arguments(loop.ub)
    operands = zip(compute.kernel.args, compute.distribution, strict=True)
    moving = {var for x, operand in operands if x in sources for var in operand.window.offset.vars}
    users = [use.operation for use in loop.body.block.args[0].uses]
    read = {op.memref for op in users if isinstance(op, Load)}
    arrays: list[SSAValue] = [argument for argument in compute.kernel.args if argument in read]
    return RaggedLoop(loop, [dim for dim in compute.dims if dim in moving], arrays)


def _arguments(value: SSAValue) -> set[SSAValue]:
    """Return the block arguments from which a value is computed."""
    if not isinstance(op := value.owner, Operation):
        return {value}
    return {source for operand in op.operands for source in _arguments(operand)}


@read_only()
def why_not_pack_ragged(compute: ComputeOp) -> str | None:
    found = ragged_loop(compute)
    if found is None:
        reason = "the kernel's own block has no loop whose bounds come from data"
    elif len(found.dims) != 1 or index_of(found.loop.step) != Expr.of(1):
        reason = "the loop must have a step of 1, and bounds that vary with one dimension"
    elif not _only_streams(compute, found):
        reason = "the loop's variable must only index vectors that all leaves get, and only read so"
    else:
        reason = why_not_sole_loop(compute, found.loop)
    return reason and f"cannot pack: {reason}"


def _only_streams(compute: ComputeOp, found: RaggedLoop) -> bool:
    variable = found.loop.body.block.args[0]
    loads = {use.operation for array in found.arrays for use in array.uses}
    operands = zip(compute.kernel.args, compute.distribution, strict=True)
    return (
        bool(loads)
        and loads == {use.operation for use in variable.uses}
        and all(isinstance(op, Load) and _is_plain(op, variable) for op in loads)
        and not any(o.is_output or o.window.offset.terms for x, o in operands if x in found.arrays)
    )


def _is_plain(load: Load, variable: SSAValue) -> bool:
    return accesses_of(load)[0].indices == (index_of(variable),)
