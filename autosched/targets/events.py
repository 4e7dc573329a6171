"""What one call of a program does, in counts that hold for any cost constants."""

from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from autosched.ir.dtypes import Shape
from autosched.machines.upmem.layout.code import Code, Counts, no_counts
from autosched.machines.upmem.layout.layout import LAUNCH_ARGUMENT_BYTES, Packing
from autosched.targets.host import HostCompute
from autosched.targets.host_work import NO_WORK, HostWork
from autosched.targets.target import Target

_DMA_ENGINE = ("dma_read_cycles", "dma_write_cycles", "dma_byte_cycles")


class Spread(NamedTuple):
    """How much of the machine a workgroup takes."""

    groups: int
    units: int
    """In each group."""
    leaves: int
    """In each unit."""

    @staticmethod
    def of(units: Shape, target: Target) -> "Spread":
        level = target.memory_level
        return Spread(prod(units[:level]), units[level], prod(units[level + 1 :]))


class HostTransfer(NamedTuple):
    kind: Literal["scatter", "broadcast", "gather"]
    """A broadcast sends the same bytes to all units of a group."""
    times: float
    bytes: float
    """For each unit."""
    spread: Spread
    packed_bytes: float = 0
    """What the host copies each time, to bring the data into the units' layout or out of it."""
    packed_runs: float = 0
    """In how many contiguous pieces it copies that."""


class Launch(NamedTuple):
    times: float
    spread: Spread
    instructions: Counts
    """Of the slowest leaf."""
    dma: Counts
    """Of one leaf, with its share of what several stage together."""

    @staticmethod
    def of(times: float, spread: Spread, code: Code) -> "Launch":
        launch = Launch(times, spread, no_counts(), no_counts())
        for name, count in code.counts.items():
            (launch.dma if name in _DMA_ENGINE else launch.instructions)[name] = count
        return launch


@dataclass
class Profile:
    transfers: list[HostTransfer] = field(default_factory=list[HostTransfer])
    setup: list[HostTransfer] = field(default_factory=list[HostTransfer])
    """The transfers of resident operands, which are no part of a call."""
    launches: list[Launch] = field(default_factory=list[Launch])
    reloads: float = 0
    """How often the units get another binary."""
    host: HostWork = NO_WORK
    on_host: list[tuple[float, HostCompute]] = field(default_factory=list)
    """Each compute that stays on the host, after how often it runs."""
    multiplied_bits: int = 0
    """The widest operands of a multiply by shift and add."""
    has_guesses: bool = False
    """Whether data decides the trips of a loop."""


def with_packing(transfer: HostTransfer, packing: Packing, elements: int) -> HostTransfer:
    """Add the host's copies to a transfer of so many elements for each unit."""
    if packing.is_direct:
        return transfer
    units = 1 if packing.is_uniform else transfer.spread.groups * transfer.spread.units
    runs = units * elements / packing.run
    return transfer._replace(packed_bytes=units * transfer.bytes, packed_runs=runs)


def launch_argument(times: float, units: Shape, allocated: Shape, target: Target) -> HostTransfer:
    """Return the transfer that tells each allocated unit which kernel to run, if any."""
    spread = Spread.of(allocated, target)
    is_same = spread.units > 1 and Spread.of(units, target)[:2] == spread[:2]
    return HostTransfer("broadcast" if is_same else "scatter", times, LAUNCH_ARGUMENT_BYTES, spread)
