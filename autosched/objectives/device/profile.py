"""What one call of a program does, in counts that hold for any cost constants."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from autosched.ir.dtypes import Shape
from autosched.targets.target import Target

Counts = defaultdict[str, float]
"""How often each cost constant is paid, by its name."""


def no_counts() -> Counts:
    return defaultdict(float)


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


class Transfer(NamedTuple):
    kind: Literal["scatter", "broadcast", "gather"]
    """A broadcast sends the same bytes to all units of a group."""
    times: float
    bytes: float
    """For each unit."""
    spread: Spread


class Launch(NamedTuple):
    times: float
    spread: Spread
    instructions: Counts
    """Of the slowest leaf."""
    dma: Counts
    """Of one leaf, with its share of what several stage together."""


@dataclass
class Profile:
    transfers: list[Transfer] = field(default_factory=list[Transfer])
    setup: list[Transfer] = field(default_factory=list[Transfer])
    """The transfers of resident operands, which are no part of a call."""
    launches: list[Launch] = field(default_factory=list[Launch])
    host_ops: float = 0
    host_bytes: float = 0
    multiplied_bits: int = 0
    """The widest operands of a multiply by shift and add."""
    has_guesses: bool = False
    """Whether data decides the trips of a loop."""


def count_dma(
    dma: Counts, times: float, rows: float, row_bytes: int, saving: bool, target: Target
) -> float:
    """Add the copies of a tile, and return how many DMA transfers they are."""
    size = target.aligned(row_bytes)
    transfers = times * rows * -(-size // (target.longest_dma or size))
    dma["dma_write_cycles" if saving else "dma_read_cycles"] += transfers
    dma["dma_byte_cycles"] += times * rows * size
    return transfers
