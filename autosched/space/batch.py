"""Many placements at once, of which the outer levels are decided."""

from math import prod
from typing import Any

import numpy as np

from autosched.ir.dtypes import Array
from autosched.space.compute_space import ComputeSpace
from autosched.space.spreads import MOST_GROWTH


class Batch:
    """Each attribute holds a value for every placement, and a list has an entry for each class."""

    def __init__(self, space: ComputeSpace, factors: Array) -> None:
        """`factors` is indexed by placement, level and class."""
        self.target, self.outer = space.target, space.summary.outer
        self.extents = [model.extent for model in space.summary.classes]
        rows, memory = factors.transpose(1, 2, 0), space.target.memory_level
        self.is_whole = len(rows) == len(space.target.hierarchy)
        """Whether all levels are decided. If not, those inside a unit count as open."""
        self.has_units = len(rows) > memory
        self.inner_rows = list(rows[memory + 1 :]) if self.is_whole else []
        self.over_units = rows[: memory + 1].prod(0)
        self.spread = rows.prod(0) if self.is_whole else self.over_units
        self.groups = rows[:memory].prod(0).prod(0)
        if self.has_units:
            self.unit_row, self.units = rows[memory], rows[memory].prod(0)
        most = [level.counts[-1] for level in space.placements.levels]
        self.open_units = prod(most[len(rows) : memory + 1])
        """The most units that the open levels can still give each group."""
        self.most_leaves = prod(most[memory + 1 :])
        self.leaves = prod(row.prod(0) for row in self.inner_rows)
        pairs = zip(space.placements.spreads, self.spread, strict=True)
        shares = [own.tile[n] if self.is_whole else -(-own.extent // n) for own, n in pairs]
        inner = self.extents[self.outer :]
        self.sizes: list[Any] = [*shares, *inner]
        """A leaf's share, or the least share of the innermost level that is decided."""
        self.padded: list[Any] = [*(self.spread * 1.0 * shares), *inner] if shares else inner
        self.is_padded = [size > x for size, x in zip(self.padded, self.extents, strict=True)]
        self.unit_sizes = [
            *(self.padded[n] // self.over_units[n] for n in range(self.outer)),
            *inner,
        ]
        self.has_no_host_loop = self._fits_at_once(space)
        """Whether that is certain. A host loop can change how a leaf's part lies on the host."""

    def _fits_at_once(self, space: ComputeSpace) -> Any:
        summary = space.summary
        if not all(model.can_loop_in_kernel for model in summary.classes[: self.outer]):
            return np.False_
        growth, leaves = (1, self.leaves) if self.is_whole else (MOST_GROWTH, self.most_leaves)
        sizes, needed = (
            [*(x * growth for x in self.sizes[: self.outer]), *self.sizes[self.outer :]],
            0,
        )
        for buffer in summary.buffers:
            *rows, row = buffer.shape(sizes) or [1]
            slot = prod(rows) * (row * buffer.itemsize + self.target.align)
            needed = needed + slot * leaves * (1 + buffer.is_output)
        return np.asarray(needed <= space.budget.memory)
