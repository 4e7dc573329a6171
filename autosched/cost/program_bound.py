"""What a program must do under any schedule, and the least time that a target needs for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects import func

from autosched.cost.needed import needed_shares
from autosched.domains.ragged import ragged_loop, why_not_pack_ragged
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.machines.family import Machine
from autosched.machines.upmem.cost.instruction_bound import cycles_of
from autosched.machines.upmem.cost.prices import launch_overhead, transfer_time
from autosched.machines.upmem.layout.code import Nest, Statement
from autosched.space.footprints import footprint
from autosched.space.host_arrays import HostSide
from autosched.space.host_plan import HostPlan
from autosched.space.program_rewrites import bytewise_products, narrowing, recomputations
from autosched.space.summary import InnerLoop, Item, KernelSummary
from autosched.space.summary_reader import summary_of
from autosched.space.unschedule import unschedule
from autosched.targets.events import HostTransfer, Spread
from autosched.targets.target import Target


class Work(NamedTuple):
    """The part of one compute's work that no schedule saves."""

    operations: float
    """Its arithmetic, without loads, stores and loop control."""
    cycles: float
    """What that takes a leaf."""
    read: Sequence[float]
    """The bytes of each array that it reads and that is not resident."""
    written: Sequence[float]
    on_host_s: float
    """Its time on the host, if nothing is fused with it."""
    host_arithmetic_s: float

    def scaled(self, share: float) -> "Work":
        read, written = ([size * share for size in sizes] for sizes in (self.read, self.written))
        times = self.on_host_s * share, self.host_arithmetic_s * share
        return Work(self.operations * share, self.cycles * share, read, written, *times)


def works_of(
    function: func.FuncOp, model: Machine, pieces: Sequence[Sequence[func.FuncOp]] = ()
) -> list[Work]:
    """Return each compute's least work. No space is asked.

    `pieces` are the function's parts, grouped where they are equal, so that each is read once.
    """
    shares, found = needed_shares(function), list[Work]()
    for instances in pieces or [[function]]:
        works, own = _least_works(instances[0], model), computes_in(instances[0])
        for instance in instances:
            names = dict(zip(own, computes_in(instance), strict=True))
            found += [x.scaled(shares.get(names.get(name, ""), 1)) for name, x in works.items()]
    return found


def _least_works(function: func.FuncOp, model: Machine) -> dict[str, Work]:
    """Return each compute's work under those rewrites that make it least."""
    plain = unschedule(function)[1]
    variants = [plain]
    for rewrite in (recomputations, narrowing):
        variants += [changed for steps, changed in map(rewrite, list(variants)) if len(steps)]
    bytewise = [bytewise_products(x, model.target, model.operand_bits) for x in variants]
    variants += [changed for steps, changed in bytewise if len(steps)]
    found = [dict(_works_in(variant, model)) for variant in variants]
    return {name: _least_of([works.get(name) for works in found]) for name in found[0]}


def _works_in(function: func.FuncOp, model: Machine) -> Iterator[tuple[str, Work]]:
    host = HostSide(function)
    for name, compute in computes_in(function).items():
        plan = HostPlan.of(name, compute, summary_of(compute, host), model.target)
        yield name, _work_of(plan, _packable(compute), model)


def _packable(compute: ComputeOp) -> set[int]:
    """Return the inputs of which `pack_ragged` may send as little as it likes."""
    if (found := ragged_loop(compute)) is None or why_not_pack_ragged(compute):
        return set()
    return {n for n, argument in enumerate(compute.kernel.args) if argument in found.arrays}


def _work_of(plan: HostPlan, packable: set[int], model: Machine) -> Work:
    summary, operations, cycles = plan.summary, 0.0, 0.0
    for statement, runs in _arithmetic(summary, summary.body, ()):
        own = cycles_of(statement, model.values, model.operand_bits)
        operations, cycles = operations + runs * (own > 0), cycles + runs * own
    extents = [found.extent for found in summary.classes]
    sizes = {False: defaultdict[int, float](float), True: defaultdict[int, float](float)}
    for buffer in summary.buffers:
        if buffer.host and not buffer.is_resident and buffer.input not in packable:
            own, size = sizes[buffer.is_output], footprint(buffer, extents) * buffer.itemsize
            own[buffer.host.root] = max(own[buffer.host.root], size)
    repeats, written = summary.repeats, sorted(sizes[True].values())
    if any(found.kind == "scan" for found in summary.classes):
        written = written[-1:]  # Once a scan is split, its total need not be gathered.
    return Work(
        operations * repeats,
        cycles * repeats,
        read=[*sizes[False].values()],
        written=written,
        on_host_s=repeats * plan.work.seconds(model.values),
        host_arithmetic_s=repeats * plan.work.arithmetic_s(model.values),
    )


def _arithmetic(
    summary: KernelSummary, items: Sequence[Item], around: Sequence[Nest]
) -> Iterator[tuple[Statement, float]]:
    """A statement runs at least once for each iteration of the loops that it varies with."""
    for item in items:
        if isinstance(item, InnerLoop):
            yield from _arithmetic(summary, item.body, [*around, item.nest])
        elif isinstance(item, Statement) and item.array is None:
            loops = item.loops or ()
            outer = prod(summary.classes[n].extent for n in range(summary.outer) if n in loops)
            inner = prod(x.trips if x.key in loops else min(x.trips, 1) for x in around)
            yield item, outer * inner


def _least_of(variants: Sequence[Work | None]) -> Work:
    """Join what a compute does under each way to narrow and recompute. None is one without it."""
    if not all(variants):
        return Work(0, 0, (), (), 0, 0)
    found = [work for work in variants if work]
    return found[0]._replace(
        cycles=min(work.cycles for work in found),
        read=min((work.read for work in found), key=sum),
        on_host_s=min(work.on_host_s for work in found),
        host_arithmetic_s=min(work.host_arithmetic_s for work in found),
    )


def peak_cycles(model: Machine) -> float:
    """Return the cycles of instructions that all units together can issue in a second."""
    return model.target.usable[model.target.memory_level] * _unit_rate(model)


def _unit_rate(model: Machine) -> float:
    values, target = model.values, model.target
    leaves = prod(target.counts[target.memory_level + 1 :])
    return min(values["issue_width"], leaves / values["issue_interval"]) * values["clock_mhz"] * 1e6


def bound(works: Sequence[Work], model: Machine) -> float:
    """Return a time that no schedule can beat, whichever computes it leaves on the host."""
    if len(works) == 1:
        return min(device_bound(works, model), works[0].on_host_s)
    each = (min(work.cycles / peak_cycles(model), work.host_arithmetic_s) for work in works)
    return min(device_bound(works, model), sum(each) + model.values["host_start_us"] * 1e-6)


def device_bound(works: Sequence[Work], model: Machine) -> float:
    """Return a time that no schedule with all of these computes on the device can beat.

    More groups work faster and take longer to start, so each count is tried. A lone compute moves
    its operands over those same groups. Of several, only one gather is certain.
    """
    target, values = model.target, model.values
    groups = np.arange(1, _most_groups(target) + 1)
    units = np.minimum(
        groups * target.counts[target.memory_level], target.usable[target.memory_level]
    )
    seconds = launch_overhead(groups, values)
    seconds = seconds + sum(work.cycles for work in works) / (units * _unit_rate(model))
    if len(works) > 1:
        return float(seconds.min()) + values["gather_us"] * 1e-6
    for kind, sizes in (("scatter", works[0].read), ("gather", works[0].written)):
        for size in sizes:
            transfer = HostTransfer(kind, 1, size / units, Spread(groups, 1, 1))  # pyright: ignore[reportArgumentType]
            rest = size * (1 - groups / units) / values[f"{kind}_host_gbps"] * 1e-9
            seconds = seconds + transfer_time(transfer, values) + rest
    return float(seconds.min())


def _most_groups(target: Target) -> int:
    return target.usable[target.memory_level - 1] if target.memory_level else 1
