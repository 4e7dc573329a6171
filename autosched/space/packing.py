"""The steps that give each leaf only its own part of the arrays that a ragged loop runs over."""

from math import ceil, prod

from xdsl.dialects import func

from autosched.domains.legality import describe
from autosched.domains.ragged import RaggedLoop, ragged_loop, why_not_pack_ragged
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.trips import GUESSED_TRIPS, busiest_blocks, known_trips, marked_trips
from autosched.ir.dtypes import bytes_of, dtype_of, shape_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.chunking import leaf_scratchpad
from autosched.space.settings import Space
from autosched.targets.alignment import round_up
from autosched.targets.target import Target

_HEADROOM = 1.125
"""What a chunk holds beyond the mean, where no inputs have shown the busiest one."""
_MOST_GROWTH = 3
"""All chunks together may be this many times as long as the array, if that lets them be staged."""


def packed(function: func.FuncOp, target: Target, space: Space) -> tuple[Schedule, func.FuncOp]:
    """Pack wherever the trips are known, and the chunks are less than a copy for each memory."""
    steps = Schedule()
    for name, compute in computes_in(function).items():
        found = ragged_loop(compute)
        if found and space.pin.get(name) != "host" and not why_not_pack_ragged(compute):
            steps += _pack(Schedule().select(name), compute, found, target, space)
    return steps, apply_schedule(function, steps) if len(steps) else function


def _pack(
    start: Schedule, compute: ComputeOp, found: RaggedLoop, target: Target, space: Space
) -> Schedule:
    (dim,), length = found.dims, min(shape_of(array.type)[0] for array in found.arrays)
    capacities = _capacities(found, max(dim.extent // target.leaves, 1), length)
    if "pad" not in space.allow:
        capacities = {size: n for size, n in capacities.items() if dim.extent % size == 0}
    if not capacities:
        return Schedule()
    totals = {size: ceil(dim.extent / size) * n for size, n in capacities.items()}
    staged = [
        size
        for size, n in capacities.items()
        if n <= _longest_staged(compute, found, target) and totals[size] <= _MOST_GROWTH * length
    ]
    size = max(staged or capacities)
    if totals[size] > length * max(prod(target.counts[: target.memory_level + 1]), _MOST_GROWTH):
        return Schedule()
    if dim.extent % size:
        start = start.pad({describe(compute, dim): round_up(dim.extent, size)})
    return start.pack_ragged(size, capacities[size])


def _capacities(found: RaggedLoop, most_rows: int, length: int) -> dict[int, int]:
    """Return, for chunks of 1, 2, 4… rows, the elements that the busiest one runs over."""
    mean = known_trips(found.loop) or marked_trips(found.loop, GUESSED_TRIPS)
    if not mean or mean >= length:
        return {}
    sizes = [1 << bits for bits in range(most_rows.bit_length())]
    needed = busiest_blocks(found.loop) or [ceil(size * mean * _HEADROOM) for size in sizes]
    pairs = zip(sizes, needed, strict=False)
    return {size: min(round_up(max(n, 1), 8), length, (1 << 31) - 1) for size, n in pairs}


def _longest_staged(compute: ComputeOp, found: RaggedLoop, target: Target) -> float:
    """Return how long a chunk may be to fit the scratchpad, beside what all leaves share."""
    if (room := leaf_scratchpad(target)) is None:
        return 0
    operands = zip(compute.kernel.args, compute.distribution, strict=True)
    others = [x for x, o in operands if x not in found.arrays and not o.window.offset.terms]
    room -= sum(bytes_of(x.type) for x in others) / target.counts[-1]
    # An eighth is left for the bounds and the results of the chunk's rows.
    return room * 7 / 8 / sum(dtype_of(array.type).itemsize for array in found.arrays)
