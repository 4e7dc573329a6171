"""What a program must do under any schedule, and the least time that a target needs for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, func

from autosched.cost.needed import needed_shares
from autosched.domains.ragged import ragged_loop, why_not_pack_ragged
from autosched.domains.recomputation import constant_inputs
from autosched.ir.analysis.access import LOADS
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dtypes import dtype_of
from autosched.machines.family import Machine
from autosched.schedule.schedule import apply_schedule
from autosched.space.footprints import footprint
from autosched.space.fusion import summary_of
from autosched.space.host_arrays import HostSide
from autosched.space.program_rewrites import variants_of
from autosched.space.summary import KernelSummary
from autosched.targets.constants import Values
from autosched.targets.events import HostTransfer, Launch, Spread
from autosched.targets.host import I8_GEMM_RATE, LOOKUP_RATE, HostCompute, host_compute_of
from autosched.targets.target import Target


class Work(NamedTuple):
    """The part of one compute's work that no schedule saves."""

    operations: float
    """Its arithmetic, without loads, stores and loop control."""
    unit_s: float
    """What that takes one unit."""
    read: Sequence[float]
    """The bytes of each array that it reads and that is not resident."""
    written: Sequence[float]
    on_host_s: float
    """Its time on the host, if nothing is fused with it."""
    host_arithmetic_s: float
    can_offload: bool = True

    def scaled(self, share: float) -> "Work":
        read, written = ([size * share for size in sizes] for sizes in (self.read, self.written))
        times = self.on_host_s * share, self.host_arithmetic_s * share
        return Work(
            self.operations * share, self.unit_s * share, read, written, *times, self.can_offload
        )


def works_of(
    function: func.FuncOp,
    machine: Machine,
    pieces: Sequence[tuple[func.FuncOp, Sequence[Sequence[str]]]] = (),
) -> list[Work]:
    """Return each compute's least work. No space is asked.

    `pieces` are the function's distinct parts, with the computes' names in each of their instances.
    """
    shares, found = needed_shares(function), list[Work]()
    fused_values = _fused_values(function, machine.values)
    for piece, instances in pieces or [(function, [computes_in(function)])]:
        works, own = _least_works(piece, machine, fused_values), computes_in(piece)
        for instance in instances:
            names = dict(zip(own, instance, strict=True))
            found += [x.scaled(shares.get(names.get(name, ""), 1)) for name, x in works.items()]
    return found


def _fused_values(function: func.FuncOp, values: Values) -> Values:
    """Once casts are fused into it, an op may run at the rate of the program's narrowest data,
    and a table may become small enough for the cache."""
    loaded = (dtype_of(op.results[0].type) for op in LOADS.within(function))
    casts = (dtype_of(op.result.type) for op in function.walk() if isinstance(op, arith.TruncIOp))
    narrowest = min([4, *(dtype.itemsize for dtype in (*loaded, *casts))])
    rates = [f"host_i{8 * size}_gops" for size in (1, 2, 4, 8) if size >= narrowest]
    if narrowest == 1:
        rates.append(I8_GEMM_RATE)
    fastest = max(values[rate] for rate in rates)
    return {**values, **dict.fromkeys(rates, fastest), LOOKUP_RATE: inf}


def _least_works(function: func.FuncOp, machine: Machine, fused_values: Values) -> dict[str, Work]:
    """Return each compute's work under those rewrites that make it least."""
    variants = [variant for _, variant in variants_of(function)]
    selected = [(variant, machine.select_instructions(variant)) for variant in variants]
    variants += [apply_schedule(variant, steps) for variant, steps in selected if len(steps)]
    found = [dict(_works_in(variant, machine, fused_values)) for variant in variants]
    return {name: _least_of([works.get(name) for works in found]) for name in found[0]}


def _works_in(
    function: func.FuncOp, machine: Machine, fused_values: Values
) -> Iterator[tuple[str, Work]]:
    host = HostSide(function)
    for name, compute in computes_in(function).items():
        if not host.repeats(compute):  # On these inputs, it never runs.
            continue
        summary, on_host = summary_of(compute, host, machine), host_compute_of(compute, host.static)
        work = _work_of(compute, summary, on_host, machine, fused_values)
        yield name, work._replace(can_offload=not machine.why_not_offload(compute))


def _packable(compute: ComputeOp) -> set[int]:
    """Return the inputs of which `pack_ragged` may send as little as it likes."""
    if (found := ragged_loop(compute)) is None or why_not_pack_ragged(compute):
        return set()
    return {n for n, argument in enumerate(compute.kernel.args) if argument in found.arrays}


def _work_of(
    compute: ComputeOp,
    summary: KernelSummary,
    on_host: HostCompute,
    machine: Machine,
    fused_values: Values,
) -> Work:
    operations, seconds = machine.least_work(summary)
    unsent = _packable(compute) | constant_inputs(compute).keys()
    extents = [found.extent for found in summary.classes]
    sizes = {False: defaultdict[int, float](float), True: defaultdict[int, float](float)}
    for buffer in summary.buffers:
        if buffer.host and not buffer.is_resident and buffer.input not in unsent:
            own, size = sizes[buffer.is_output], footprint(buffer, extents) * buffer.itemsize
            own[buffer.host.root] = max(own[buffer.host.root], size)
    repeats, written = summary.repeats, sorted(sizes[True].values())
    if any(found.kind == "scan" for found in summary.classes):
        written = written[-1:]  # Once a scan is split, its total need not be gathered.
    return Work(
        operations * repeats,
        seconds * repeats,
        read=[*sizes[False].values()],
        written=written,
        on_host_s=0 if constant_inputs(compute) else repeats * on_host.seconds(machine.values),
        host_arithmetic_s=repeats * on_host.arithmetic_s(fused_values),
    )


def _least_of(variants: Sequence[Work | None]) -> Work:
    """Join what a compute does in each variant of its program. None is a variant without it."""
    if not all(variants):
        return Work(0, 0, (), (), 0, 0)
    found = [work for work in variants if work]
    return found[0]._replace(
        unit_s=min(work.unit_s for work in found),
        can_offload=any(work.can_offload for work in found),
        read=min((work.read for work in found), key=sum),
        on_host_s=min(work.on_host_s for work in found),
        host_arithmetic_s=min(work.host_arithmetic_s for work in found),
    )


def bound(works: Sequence[Work], machine: Machine) -> float:
    """Return a time that no schedule can beat, whichever computes it leaves on the host."""
    on_device, units = device_bound(works, machine), machine.target.usable_units
    on_device = inf if on_device is None else on_device
    if len(works) == 1:
        return min(on_device, works[0].on_host_s)
    each = (min(x.unit_s / units if x.can_offload else inf, x.host_arithmetic_s) for x in works)
    return min(on_device, sum(each) + machine.values["host_start_us"] * 1e-6)


def device_bound(works: Sequence[Work], machine: Machine) -> float | None:
    """Return a time that no schedule with all of these computes on the device can beat, if any.

    More groups work faster and take longer to start, so each count is tried. A lone compute moves
    its operands over those same groups. Of several, only one gather is certain.
    """
    if not all(work.can_offload for work in works):
        return None
    target = machine.target
    groups = np.arange(1, _most_groups(target) + 1)
    units = np.minimum(groups * target.counts[target.memory_level], target.usable_units)
    seconds = machine.overhead_of(Launch(1, spread := Spread(groups, 1, 1)))
    seconds = seconds + sum(work.unit_s for work in works) / units
    if len(works) > 1:
        gather = HostTransfer(1, 0, Spread(1, 1, 1), is_gather=True)
        return float(seconds.min()) + machine.total([gather]).seconds
    for is_gather, sizes in ((False, works[0].read), (True, works[0].written)):
        for transfer in (HostTransfer(1, size / groups, spread, is_gather) for size in sizes):
            seconds = seconds + machine.least_transfer_time(transfer, units / groups)
    return float(seconds.min())


def _most_groups(target: Target) -> int:
    return target.usable[target.memory_level - 1] if target.memory_level else 1
