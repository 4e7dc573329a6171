"""Taking a hand-scheduled compute apart, so that the search starts from whole classes."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations

from xdsl.dialects import func

from autosched.domains.classes import classes_of
from autosched.domains.legality import why_not_absorb, why_not_lift
from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import digit_in
from autosched.ir.analysis.loops import perfect_nest
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.kernel import staged_tiles
from autosched.schedule.schedule import Schedule, apply_schedule


def take_apart(function: func.FuncOp, names: list[str]) -> tuple[Schedule, func.FuncOp]:
    """The steps that give the named computes one dimension a parallel class, and their result."""
    steps, computes = Schedule(), computes_in(function)
    for name in names:
        while found := _next_undoing(function, Schedule().select(name), computes[name]):
            steps, function = steps + found[0], found[1]
            computes = computes_in(function)
    return steps, function


def _next_undoing(
    function: func.FuncOp, start: Schedule, compute: ComputeOp
) -> tuple[Schedule, func.FuncOp] | None:
    for step in _undoings(start, compute):
        with suppress(ScheduleError):  # This part then stays as it is.
            return step, apply_schedule(function, step)
    return None


def _undoings(start: Schedule, compute: ComputeOp) -> Iterator[Schedule]:
    operands, dims = compute.distribution, compute.dims
    for number, operand in enumerate(operands):
        if operand.level:
            yield start.share(number, 0)
    if staged_tiles(compute):
        yield start.unstage()
    if not why_not_absorb(compute):
        yield start.absorb()
    for number, loop in enumerate(perfect_nest(compute.kernel)):
        if not why_not_lift(compute, loop):
            yield start.lift(number)
    offsets = [operand.window.offset for operand in operands]
    for offset in offsets:
        if found := digit_in(offset, dims):
            yield start.expand_dim(dims.index(found[0]), found[0].extent // found[1])
    pieces = [c.loops[0] for c in classes_of(compute)[: len(dims)] if not c.axes and c.extent > 1]
    for outer, inner in permutations(pieces, 2):
        strides = [(offset.stride(outer), offset.stride(inner)) for offset in offsets]
        if all(b is not None and a == b * inner.extent for a, b in strides):
            yield _merged(start, dims.index(outer), dims.index(inner))


def _merged(start: Schedule, outer: int, inner: int) -> Schedule:
    """Two dimensions as one, wherever they stand."""
    if outer > inner:
        start, outer, inner = start.swap_dims(inner, outer), inner, outer
    if inner > outer + 1:
        start = start.swap_dims(outer + 1, inner)
    return start.merge_dims(outer)
