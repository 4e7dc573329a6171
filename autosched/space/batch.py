"""Many plans at once, of which the outer levels are decided. Their numbers are arrays."""

from dataclasses import dataclass
from math import prod

import numpy as np

from autosched.ir.dtypes import Array
from autosched.space.placements import Placement, Placements
from autosched.space.plan import Plan, leaf_sizes
from autosched.space.spreads import MOST_GROWTH
from autosched.space.summary import KernelSummary
from autosched.targets.alignment import ceiling
from autosched.targets.batched import Batched
from autosched.targets.target import Target


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanBatch(Plan):
    """What is not decided counts as absent: a level spreads nothing, and no class has a host loop.

    Until the last level is decided, a "leaf" holds the least share of the innermost one that is.
    """

    decided: int
    """The number of levels."""
    open_units: int
    """The most units that the open levels can still give each group."""
    most_leaves: int
    """The most that a unit can have."""
    has_no_host_loop: Batched
    """Whether that is certain. A host loop can change how a leaf's part lies on the host."""

    @property
    def is_whole(self) -> bool:
        return self.decided == len(self.target.hierarchy)

    @property
    def has_units(self) -> bool:
        return self.decided > self.target.memory_level


def batch_of(
    summary: KernelSummary, target: Target, placements: Placements, memory: float, factors: Array
) -> PlanBatch:
    """`factors` is indexed by placement, level and class. `memory` is the compute's budget."""
    decided, levels, owner = factors.shape[1], len(target.hierarchy), target.memory_level
    is_whole, ones = decided == levels, (1,) * summary.outer
    given = factors.transpose(1, 2, 0)[: levels if is_whole else owner + 1]
    rows = (*map(tuple, np.ascontiguousarray(given)), *[ones] * (levels - len(given)))
    spread = tuple(given.prod(0))
    pairs = zip(placements.spreads, spread, strict=True)
    tile: tuple[Batched, ...] = tuple(
        own.tile[n] if is_whole else ceiling(own.extent, n) for own, n in pairs
    )
    most = [level.counts[-1] for level in placements.levels]
    if is_whole:
        leaves, growth = prod(map(prod, rows[owner + 1 :])), 1
    else:
        leaves, growth = prod(most[owner + 1 :]), MOST_GROWTH
    largest: list[Batched] = [size * growth for size in tile]
    sizes, needed = leaf_sizes(summary, tuple(largest), ones), 0
    for buffer in summary.buffers:
        *outer, row = buffer.shape(sizes) or [1]
        slot = prod(outer) * (row * buffer.itemsize + target.align)
        needed = needed + slot * leaves * (1 + buffer.is_output)
    can_loop = all(model.can_loop_in_kernel for model in summary.classes[: summary.outer])
    return PlanBatch(
        summary,
        target,
        Placement(rows, spread, tile, 0),
        ones,
        {},
        decided=decided,
        open_units=prod(most[decided : owner + 1]),
        most_leaves=prod(most[owner + 1 :]),
        has_no_host_loop=can_loop and needed <= memory,
    )
