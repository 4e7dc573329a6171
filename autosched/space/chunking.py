"""The steps that give a scan or a compaction a parallel class, and the size of their chunks."""

from math import prod

from xdsl.dialects import func

from autosched.domains.dependence import dependence_of
from autosched.domains.scans import why_not_split_compaction, why_not_split_scan
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.loops import Loop, loop_name, trips, var_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dtypes import dtype_of, is_float
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.schedule.split_scan import totals_name
from autosched.space.inlining import with_producers
from autosched.space.settings import Space
from autosched.targets.alignment import round_up
from autosched.targets.target import Target

_SHORTEST_CHUNK = 8
_FEWEST_CHUNKS = 4
"""With fewer, the second pass over the terms takes all that a split gains."""
_ROUND_BITS = 5
"""A chunk's size has this many significant bits, so that it has tiles of many sizes."""


def chunked(function: func.FuncOp, target: Target, space: Space) -> tuple[Schedule, func.FuncOp]:
    """Split each scan whose parallel classes leave most leaves idle, and each compaction.

    No producer can be fused with the chunks, so the cheap ones are recomputed in them.
    """
    steps, on_host = Schedule(), [name for name, side in space.pin.items() if side == "host"]
    for name, compute in computes_in(function).items() if "split_reduction" in space.allow else ():
        if name in on_host or not len(_split(name, compute, target, space)):
            continue
        if "fuse" in space.allow:
            inlining, function = with_producers(function, name, on_host)
            steps += inlining
        split = _split(name, computes_in(function)[name], target, space)
        steps, function = steps + split, apply_schedule(function, split)
    return steps, function


def with_totals_pinned(space: Space, function: func.FuncOp) -> Space:
    """Return the space in which the totals of a split scan are on the side that it is pinned to."""
    names = computes_in(function)
    totals = {totals_name(name, names): side for name, side in space.pin.items() if name in names}
    return space.model_copy(update={"pin": space.pin | totals}) if totals else space


def _split(label: str, compute: ComputeOp, target: Target, space: Space) -> Schedule:
    loop = next((op for op in compute.kernel.ops if isinstance(op, Loop)), None)
    if loop is None or not dependence_of(loop).scans:
        return Schedule()
    start = Schedule().select(label)
    chunks, name = max(target.leaves // prod(compute.hierarchy), 1), loop_name(loop) or 0
    size = max(trips(loop) // chunks, _SHORTEST_CHUNK)
    size += trips(loop) // size > chunks  # One chunk too many would double some leaf's work.
    size = round_up(size, 1 << max(size.bit_length() - _ROUND_BITS, 0))
    if not why_not_split_compaction(compute, loop):
        size = min(size, _longest_staged(loop, target), trips(loop) // 2)
        return start.split_compaction(name, size) if size >= 2 else Schedule()
    reorders_floats = any(
        is_float(dtype_of(scan.store.buffer.type)) and not scan.combiner.idempotent
        for scan in dependence_of(loop).scans
    )
    is_allowed = space.split_floats or not reorders_floats
    if is_allowed and trips(loop) // size >= _FEWEST_CHUNKS:
        return Schedule() if why_not_split_scan(compute, loop) else start.split_scan(name, size)
    return Schedule()


def leaf_scratchpad(target: Target) -> int | None:
    """Return the bytes that each leaf has for tiles when all leaves run, if there is a limit."""
    if (level := target.scratchpad_level) is None:
        return None
    free = target.free_scratchpad(target.counts, target.largest_stack)
    return int(free) // prod(target.counts[level + 1 :])


def _longest_staged(loop: Loop, target: Target) -> int:
    """Data indexes a packed chunk, so it should fit the scratchpad whole, beside its sources."""
    if (room := leaf_scratchpad(target)) is None:
        return trips(loop)
    (scan,), var = dependence_of(loop).scans, var_of(loop)
    moving = [access for access in accesses_in(loop) if var in access.address.vars]
    buffers = {access.buffer for access in (*moving, *scan.packed)}
    elements = (room - 2 * target.align * len(buffers)) // sum(
        dtype_of(buffer.type).itemsize for buffer in buffers
    )
    return 1 << max(elements.bit_length() - 1, 1)
