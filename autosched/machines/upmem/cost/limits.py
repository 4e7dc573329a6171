"""What limits a call on the device, and how its kernels spend their time."""

from typing import Literal, NamedTuple

from autosched.machines.upmem.cost.prices import (
    breakdown_of,
    launch_overhead,
    leaf_work,
    unit_cycles,
)
from autosched.targets.constants import Values
from autosched.targets.events import Launch, Profile

Limit = Literal["instructions", "dma", "transfers", "launches", "host"]


class KernelSplit(NamedTuple):
    """Where instructions and DMA overlap, the time goes to the one that takes longer."""

    instructions_s: float
    dma_s: float
    waiting_s: float
    """At barriers, and while too few leaves are ready to fill the pipeline."""
    launches_s: float
    """Starting kernels, and changing binaries."""


def kernel_split(profile: Profile, values: Values) -> KernelSplit:
    reloads = KernelSplit(0, 0, 0, profile.reloads * values["reload_us"] * 1e-6)
    parts = [reloads, *(_split(launch, values) for launch in profile.launches)]
    return KernelSplit(*map(sum, zip(*parts, strict=True)))


def _split(launch: Launch, values: Values) -> KernelSplit:
    issued, moved, dmas, barriers = leaf_work(launch, values)
    groups, _, leaves = launch.spread
    pipeline, engine = max(leaves * issued / values["issue_width"], issued), leaves * moved
    cycles = float(unit_cycles(issued, moved, dmas, barriers, leaves, values))
    longer, shorter = min(max(pipeline, engine), cycles), min(pipeline, engine)
    exposed = min(values["dma_exposed"] * shorter * (1 - 1 / leaves), cycles - longer)
    instructions, dma = (longer, exposed) if pipeline >= engine else (exposed, longer)
    seconds = launch.times / values["clock_mhz"] * 1e-6
    waiting = cycles - longer - exposed if cycles > (longer + exposed) * (1 + 1e-9) else 0.0
    overhead = launch.times * launch_overhead(groups, values)
    return KernelSplit(instructions * seconds, dma * seconds, waiting * seconds, overhead)


def limit_of(profile: Profile, values: Values) -> Limit:
    """Name the largest part of the time. Waiting counts for the larger of instructions and DMA."""
    phases, kernel = breakdown_of(profile, values), kernel_split(profile, values)
    busy: Limit = "instructions" if kernel.instructions_s >= kernel.dma_s else "dma"
    parts: dict[Limit, float] = {
        busy: max(kernel.instructions_s, kernel.dma_s) + kernel.waiting_s,
        "transfers": phases.scatter_s + phases.gather_s,
        "launches": kernel.launches_s,
        "host": phases.host_s,
    }
    return max(parts, key=parts.__getitem__)
