"""The time of a profile on a device. It is modelled, never measured."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from autosched.machines.upmem.layout.code import Counts
from autosched.targets.constants import Values
from autosched.targets.events import HostTransfer, Launch, Profile


class Breakdown(NamedTuple):
    """The phases of a call, which do not overlap."""

    scatter_s: float
    kernel_s: float
    gather_s: float
    host_s: float


def breakdown_of(profile: Profile, values: Values) -> Breakdown:
    scatter = gather = 0.0
    for transfer in profile.transfers:
        if transfer.kind == "gather":
            gather += transfer_time(transfer, values)
        else:
            scatter += transfer_time(transfer, values)
    kernel = kernel_time(profile, values)
    packing = sum(packing_time(transfer, values) for transfer in profile.transfers)
    return Breakdown(scatter, kernel, gather, host_time(profile, values) + packing)


def kernel_time(profile: Profile, values: Values) -> float:
    launches = sum(launch_time(launch, values) for launch in profile.launches)
    return launches + profile.reloads * values["reload_us"] * 1e-6


def host_time(profile: Profile, values: Values) -> float:
    ops, size, misses = profile.host
    folding = ops * values["host_op_ns"] + misses * values["host_miss_ns"]
    computes = sum(times * compute.seconds(values) for times, compute in profile.on_host)
    return (folding + size / values["host_copy_gbps"]) * 1e-9 + computes


def packing_time(transfer: HostTransfer, values: Values) -> float:
    copying = transfer.packed_bytes / values["host_copy_gbps"]
    return transfer.times * (copying + transfer.packed_runs * values["host_op_ns"]) * 1e-9


def transfer_time(transfer: HostTransfer, values: Values) -> float:
    """Groups work side by side, but share the host's memory."""
    kind, times, size, (groups, units, _), *_ = transfer
    way = "gather" if kind == "gather" else "scatter"
    distinct = size if kind == "broadcast" else size * units
    alone = size / values[f"{way}_unit_gbps"]
    if kind == "broadcast" and values["broadcast_group_gbps"] < inf:
        in_group = alone + size * units / values["broadcast_group_gbps"]
    else:
        slowed = alone * units ** min(values[f"{way}_contention"], 1)
        in_group = slowed + size * units / values[f"{way}_group_gbps"]
    on_host = distinct * groups / values[f"{way}_host_gbps"]
    fixed = values[f"{way}_us"] + (groups - 1) * values[f"{way}_group_us"]
    return times * (fixed * 1e-6 + (in_group + on_host) * 1e-9)


def launch_time(launch: Launch, values: Values) -> float:
    cycles = unit_cycles(*leaf_work(launch, values), launch.spread.leaves, values)
    overhead = launch_overhead(launch.spread.groups, values)
    return launch.times * (overhead + float(cycles) / values["clock_mhz"] * 1e-6)


def launch_overhead(groups: Any, values: Values) -> Any:
    return (values["launch_us"] + (groups - 1) * values["launch_group_us"]) * 1e-6


def leaf_work(launch: Launch, values: Values) -> tuple[float, float, float, float]:
    """Return a leaf's cycles of instructions and of DMA, and how many DMAs and barriers it has."""
    barriers = launch.instructions.get("barrier_cycles", 0)
    issued = _cycles(launch.instructions, values) - barriers * values["barrier_cycles"]
    dmas = launch.instructions.get("dma_issue_cycles", 0)
    return issued, _cycles(launch.dma, values), dmas, barriers


def unit_cycles(
    issued: Any, moved: Any, dmas: Any, barriers: Any, leaves: Any, values: Values
) -> Any:
    """A unit is bound by one leaf's own pace, by its pipeline, or by its one DMA engine.

    The arguments are those of `leaf_work`, and may be arrays.
    """
    alone = issued * values["issue_interval"] + moved + dmas * values["dma_latency_cycles"]
    pipeline, engine = leaves * issued / values["issue_width"], leaves * moved
    # DMA and compute overlap imperfectly, and the leaves pass a barrier one after another.
    exposed = values["dma_exposed"] * np.minimum(pipeline, engine) * (1 - 1 / leaves)
    waiting = leaves * barriers * values["barrier_cycles"]
    return np.maximum(alone, np.maximum(pipeline, engine)) + exposed + waiting


def _cycles(counts: Counts, values: Values) -> float:
    return sum(count * values[name] for name, count in counts.items())
