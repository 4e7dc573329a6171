"""The steps that divide a table by rows, where a unit cannot hold one of its columns."""

from collections.abc import Collection
from math import ceil

from xdsl.dialects import func

from autosched.domains.recomputation import why_not_recompute
from autosched.domains.tables import lookup_of, why_not_split_table
from autosched.ir.dialect.compute import ComputeOp, computes_in, name_of_compute
from autosched.ir.dtypes import dtype_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.host_rules import evaluations, readers_of
from autosched.space.memory import capacity_of, shares_of
from autosched.space.settings import Space
from autosched.targets.target import Target

_FILLED = 0.75
"""The part of a compute's memory that its table may take. The rest is for its other operands."""


def divided(
    function: func.FuncOp, unfit: Collection[str], target: Target, space: Space, share: float
) -> tuple[Schedule, func.FuncOp]:
    """Divide the largest table of each compute that has no schedule, into the fewest parts.

    Each part returns a whole result, so the lookup is first recomputed in the reduction that
    follows it. `share` is the function's part of the memories.
    """
    steps = Schedule()
    for name in unfit if "split_reduction" in space.allow else ():
        if name not in computes_in(function) or space.pin.get(name) == "host":
            continue
        if not (own := _split(function, name, target, share)):
            continue
        inlining, inlined = Schedule(), function
        while "fuse" in space.allow and (reader := _sole_reader(inlined, name, space)):
            if _split(inlined, reader, target, share):  # A compute can divide only one table.
                break
            step = Schedule().select(reader).recompute(name)
            inlining, inlined, name = inlining + step, apply_schedule(inlined, step), reader
            if more := _split(inlined, name, target, share):
                own = inlining + more
        steps, function = steps + own, apply_schedule(function, own)
    return steps, function


def _sole_reader(function: func.FuncOp, name: str, space: Space) -> str | None:
    """Return the only reader of a pointwise compute, if it takes each element once."""
    producer = computes_in(function)[name]
    match readers_of(producer):
        case [reader] if evaluations(producer, [reader]) <= 1:
            is_alike = space.pin.get(name) == space.pin.get(own := name_of_compute(reader))
            return own if is_alike and not why_not_recompute(producer, reader) else None
        case _:
            return None


def _split(function: func.FuncOp, name: str, target: Target, share: float) -> Schedule:
    compute = computes_in(function)[name]
    shares = shares_of(function, capacity_of(target) * share)
    room = _FILLED * target.memory * share * shares[name]
    sizes = [(*_column(compute, number), number) for number in range(len(compute.inputs))]
    size, rows, number = max(sizes, default=(0, 0, 0))
    if not 0 < room < size or why_not_split_table(compute, number):
        return Schedule()
    parts = 1 << (ceil(size / room) - 1).bit_length()
    return Schedule().select(name).split_table(number, parts) if parts <= rows else Schedule()


def _column(compute: ComputeOp, number: int) -> tuple[int, int]:
    """Return the bytes and the elements along the axis of an input that data indexes."""
    lookup, operand = lookup_of(compute, number), compute.distribution[number]
    rows = operand.shape[lookup.axis] if lookup else 0
    return rows * dtype_of(operand.host.type).itemsize, rows
