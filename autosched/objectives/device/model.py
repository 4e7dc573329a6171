"""The time of a profile on a device. It is modelled, never measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from autosched.lowering.device.code import Counts
from autosched.lowering.device.layout import DeviceLayout
from autosched.objectives.device.profile import HostTransfer, Launch, Profile
from autosched.objectives.device.reading import profile_of
from autosched.targets.costs import HOST, Constant, is_rate, values_of
from autosched.targets.target import Target

Values = Mapping[str, float]

_RELEVANT = 0.05
"""A result rests on the constants that together account for this share of it."""
_REFINEMENTS = ("pointer_cycles", "outer_loop_cycles")
"""A target that leaves these out has them in its `loop_cycles`."""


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


@dataclass(frozen=True)
class DeviceModel:
    target: Target
    operand_bits: int | None = None

    @cached_property
    def values(self) -> Values:
        assert self.target.costs is not None
        return values_of(self.target.costs)

    def predict(self, layout: DeviceLayout) -> tuple[float, dict[str, Any]]:
        """Return the time of a call, and its parts as `result.json` gives them."""
        profile = profile_of(layout)
        parts = breakdown_of(profile, self.values)
        setup = sum(
            transfer_time(x, self.values) + packing_time(x, self.values) for x in profile.setup
        )
        details = {"setup_s": setup or None, "extrapolated": self.extrapolated(profile)}
        return sum(parts), parts._asdict() | details

    def extrapolated(self, profile: Profile) -> list[str]:
        """Name the assumed constants, if a profile's time rests on them together."""
        total, shares = sum(breakdown_of(profile, self.values)), dict[str, float]()
        paid = {n for launch in profile.launches for n in (*launch.instructions, *launch.dma)}
        defaults = {name: Constant(value=value) for name, value in HOST.items() if profile.on_host}
        for name, constant in (defaults | (self.target.costs or {})).items():
            if name in HOST and not profile.on_host:
                continue
            is_backed = constant.measured or constant.counted
            if is_backed and profile.multiplied_bits <= (constant.up_to or inf):
                continue
            if name.endswith("_cycles") and name not in {*paid, "dma_latency_cycles"}:
                continue
            worse = constant.value / 2 if is_rate(name) else constant.value * 2
            changed = sum(breakdown_of(profile, {**self.values, name: worse}))
            shares[name] = abs(changed - total)
        together = sum(shares.values())
        matter = together > _RELEVANT * total
        found = [name for name, share in shares.items() if matter and share >= together / 10]
        found += sorted(paid - {*(self.target.costs or ()), *_REFINEMENTS})
        return found + ["the trips of a loop that data decides"] * profile.has_guesses
