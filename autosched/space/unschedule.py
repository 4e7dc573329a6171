"""Undoing the schedule of a hand-written compute, so that the search starts from whole classes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import permutations

from xdsl.dialects import func

from autosched.domains.axes import whole_axes
from autosched.domains.classes import names_in
from autosched.domains.legality import why_not_absorb, why_not_lift
from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import Var, digit_in
from autosched.ir.analysis.loops import perfect_nest, var_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.kernel import shared_outputs, staged_tiles
from autosched.schedule.schedule import Schedule, apply_schedule


def unschedule(function: func.FuncOp) -> tuple[Schedule, func.FuncOp]:
    """Return the steps that give each compute one dimension a parallel class, and their result."""
    steps, computes = Schedule(), computes_in(function)
    for name in list(computes):
        while found := _first_that_applies(function, _inverse_steps(name, computes[name])):
            step, function = found
            steps, computes = steps + step, computes_in(function)
    return steps, function


def _first_that_applies(
    function: func.FuncOp, steps: Iterable[Schedule]
) -> tuple[Schedule, func.FuncOp] | None:
    for step in steps:
        with suppress(ScheduleError):  # This part then stays as it is.
            return step, apply_schedule(function, step)
    return None


def _inverse_steps(name: str, compute: ComputeOp) -> Iterator[Schedule]:
    """Yield the steps that may each undo one decision of a hand-written schedule."""
    start, names = Schedule().select(name), names_in(compute)
    operands, dims = compute.distribution, compute.dims
    for number, operand in enumerate(operands):
        if operand.level and not operand.is_output:
            yield start.share(number, 0)
    if staged_tiles(compute):
        yield start.unstage()
    if shared_outputs(compute):
        yield start.peel_right()
    if not why_not_absorb(compute):
        yield start.absorb()
    for loop in perfect_nest(compute.kernel):
        if not why_not_lift(compute, loop):
            yield start.lift(names[var_of(loop)])
    offsets = [operand.window.offset for operand in operands]
    for offset in offsets:
        if found := digit_in(offset, dims):
            dim, inner_extent = found
            yield start.expand_dim(names[dim], dim.extent // inner_extent)
    wide = [dim for dim in dims if dim.extent > 1]
    whole = {var for var, _ in whole_axes(compute)} if len(wide) > 1 else set[Var]()
    for outer, inner in permutations([dim for dim in wide if dim not in whole], 2):
        strides = [(offset.stride(outer), offset.stride(inner)) for offset in offsets]
        if all(b is not None and a == b * inner.extent for a, b in strides):
            groups = [[outer, inner] if dim == outer else [dim] for dim in dims if dim != inner]
            yield start.arrange([[names[dim] for dim in group] for group in groups])
