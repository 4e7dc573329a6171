"""The time of UPMEM's transfers and launches. It is modelled, never measured."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np

from autosched.ir.dtypes import Array
from autosched.machines.family import KernelSplit
from autosched.targets.batched import Batched, anywhere, larger, smaller, where
from autosched.targets.constants import Values
from autosched.targets.events import HostTransfer, Launch

_DMA_ENGINE = ("dma_read_cycles", "dma_write_cycles", "dma_byte_cycles")
WAITING = ("barrier_cycles", "lock_conflicts")
"""What these constants cost depends on the other leaves."""


class LeafCycles(NamedTuple):
    """The work of one leaf, with its share of what several stage together."""

    issued: Batched
    """The cycles of its instructions."""
    moved: Batched
    """The cycles for which it keeps the DMA engine busy."""
    dmas: Batched = 0
    barriers: Batched = 0
    contended: Batched = 0
    """The instructions for which it holds a lock, times the chance that another leaf wants it."""

    @staticmethod
    def of(counts: Mapping[str, Batched], values: Values) -> "LeafCycles":
        issued = moved = 0
        for name, count in counts.items():
            if name in _DMA_ENGINE:
                moved = moved + count * values[name]
            elif name not in WAITING:
                issued = issued + count * values[name]
        dmas, barriers = counts.get("dma_issue_cycles", 0), counts.get("barrier_cycles", 0)
        contended = counts.get("lock_conflicts", 0) * values["lock_conflicts"]
        return LeafCycles(issued, moved, dmas, barriers, contended)

    def of_unit(self, leaves: Batched, values: Values) -> Batched:
        """A unit is bound by one leaf's own pace, by its pipeline, or by its one DMA engine."""
        issued, moved, dmas, barriers, contended = self
        if anywhere(contended != 0):
            # A leaf spins for half of each update that it meets, and one lock serves one at a time.
            issued = larger(issued + (leaves - 1) * contended / 2, leaves * contended)
        alone = issued * values["issue_interval"] + moved + dmas * values["dma_latency_cycles"]
        pipeline, engine = leaves * issued / values["issue_width"], leaves * moved
        # DMA and compute overlap imperfectly, and the leaves pass a barrier one after another.
        exposed = values["dma_exposed"] * smaller(pipeline, engine) * (1 - 1 / leaves)
        waiting = leaves * barriers * values["barrier_cycles"]
        return larger(alone, larger(pipeline, engine)) + exposed + waiting


def unit_cycles(by_leaf: Mapping[str, Array], values: Values) -> Array:
    """Return the cycles of each unit in each execution, where its leaves have unequal work.

    All leaves run until the first has ended, then one fewer until the next has, and so on.
    Each of those stretches is priced as a kernel with equal leaves.
    """
    parts = np.broadcast_arrays(*LeafCycles.of(by_leaf, values))
    stretches = LeafCycles(*(np.diff(np.sort(part), prepend=0) for part in parts))
    return stretches.of_unit(np.arange(parts[0].shape[-1], 0, -1), values).sum(-1)


def transfer_time(transfer: HostTransfer, values: Values) -> Batched:
    """Groups work side by side, but share the host's memory."""
    size, (groups, units, _), is_broadcast = transfer.bytes, transfer.spread, transfer.is_broadcast
    kind = "gather" if transfer.is_gather else "scatter"
    alone = size / values[f"{kind}_unit_gbps"]
    slowed = alone * units ** min(values[f"{kind}_contention"], 1)
    in_group = slowed + size * units / values[f"{kind}_group_gbps"]
    if (rate := values["broadcast_group_gbps"]) < inf and anywhere(is_broadcast):
        in_group = where(is_broadcast, alone + size * units / rate, in_group)
    on_host = where(is_broadcast, size, size * units) * groups / values[f"{kind}_host_gbps"]
    fixed = values[f"{kind}_us"] + (groups - 1) * values[f"{kind}_group_us"]
    return fixed * 1e-6 + (in_group + on_host) * 1e-9


def launch_time(launch: Launch, values: Values) -> Batched:
    overhead = values["launch_us"] + (launch.spread.groups - 1) * values["launch_group_us"]
    return overhead * 1e-6 + seconds_of(_cycles_of(launch, values), values)


def _cycles_of(launch: Launch, values: Values) -> Batched:
    """Each execution takes as long as its slowest unit."""
    if launch.by_leaf:
        return float(unit_cycles(launch.by_leaf, values).max(-1).mean())
    return LeafCycles.of(launch.counts, values).of_unit(launch.spread.leaves, values)


def seconds_of(cycles: Batched, values: Values) -> Batched:
    return cycles / values["clock_mhz"] * 1e-6


def split_of(launch: Launch, values: Values) -> KernelSplit:
    """Instructions and DMAs are those of the mean leaf, so imbalance shows as waiting."""
    leaf, leaves = LeafCycles.of(launch.counts, values), launch.spread.leaves
    pipeline = max(leaves * leaf.issued / values["issue_width"], leaf.issued)
    engine, cycles = leaves * leaf.moved, _cycles_of(launch, values)
    longer, shorter = min(max(pipeline, engine), cycles), min(pipeline, engine)
    exposed = min(values["dma_exposed"] * shorter * (1 - 1 / leaves), cycles - longer)
    instructions, dma = (longer, exposed) if pipeline >= engine else (exposed, longer)
    waiting = cycles - longer - exposed if cycles > (longer + exposed) * (1 + 1e-9) else 0.0
    return KernelSplit(
        *(launch.times * seconds_of(x, values) for x in (instructions, dma, waiting))
    )
