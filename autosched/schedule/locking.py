"""Applying a step to a compute whose leaves share an output, which must stay safe to update."""

from dataclasses import replace

from xdsl.utils.exceptions import VerifyException

from autosched.domains.locks import why_not_locked
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.schedule.step import Step, refuse


def rewrite_locked(step: Step, compute: ComputeOp) -> None:
    if not step.keeps_locks:
        raise ScheduleError("the leaves share an output; take this step before `locked`")
    step.rewrite(compute)
    operands = [_with_level(compute, x) if x.is_output else x for x in compute.distribution]
    compute.distribute(compute.hierarchy, operands)
    try:
        compute.verify_()
    except VerifyException:
        raise ScheduleError(
            "the leaves that share an output must stay the last dimensions, apart from all others"
        ) from None
    refuse(why_not_locked(compute))


def _with_level(compute: ComputeOp, output: Operand) -> Operand:
    """An output is shared by the last dimensions that it does not move with."""
    dims, used = compute.dims, output.window.offset.vars
    start = max((n + 1 for n, dim in enumerate(dims) if dim in used), default=0)
    start = next((n for n in range(start, len(dims)) if dims[n].extent > 1), len(dims))
    return replace(output, level=len(dims) - start)
