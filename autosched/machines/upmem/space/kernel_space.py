"""The tiles and unroll factors that keep a kernel within its scratchpad, its stack and its code."""

from collections.abc import Mapping
from functools import cache, lru_cache
from math import inf, prod
from typing import NamedTuple

from autosched.config.sections import Space
from autosched.domains.dependence import Kind
from autosched.formatting import format_bytes
from autosched.ir.dtypes import Array, Shape
from autosched.machines.upmem.layout.code import (
    CODE_MARGIN,
    Body,
    binary_size,
    compile_body,
    stack_bytes,
)
from autosched.machines.upmem.layout.dma import element_dmas
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.space.nests import nests_of
from autosched.machines.upmem.space.tiles import TileGrid, tile_grid
from autosched.machines.upmem.space.unrolling import Unroller
from autosched.space.budget import Budget
from autosched.space.plan import tile_sharing
from autosched.space.summary import KernelSummary, Staging, inner_loops
from autosched.targets.target import Target

_ORDER_MARGIN = 0.1 * CODE_MARGIN
"""The order of the tile loops, which is decided later, changes the size of the code a little."""

Sharing = tuple[tuple[int | None, int], ...]
"""Pairs of an input and the level at which it is shared."""


class Tiling(NamedTuple):
    staging: Staging
    grid: TileGrid
    largest: Shape


class KernelLimits:
    """`sizes` is always a leaf's share of each class in one launch."""

    def __init__(
        self,
        summary: KernelSummary,
        target: Target,
        space: Space,
        budget: Budget,
        operand_bits: int | None,
    ) -> None:
        self._summary, self._target, self._space, self._budget = summary, target, space, budget
        extents = tuple(model.extent for model in summary.classes)
        self._code = compile_body(self._largest_body(None, extents, ()), target)
        self._stack = stack_bytes(summary.values, self._code)
        may_unroll = "unroll" in space.allow and target.costs is not None
        self._unroller = Unroller(target, operand_bits) if may_unroll else None
        self.unrolling = cache(self.unrolling)
        self._tiling = lru_cache(maxsize=4096)(self._tiling)

    def fits(self, sizes: Shape, units: Shape, sharing: Sharing) -> bool:
        if self._target.scratchpad_level is None:
            return self.fits_code(None, sizes, ())
        return self.tiling(sizes, units, sharing) is not None

    def tiling(self, sizes: Shape, units: Shape, sharing: Sharing) -> Tiling | None:
        """Return the first way of staging for which a tile fits. Without a scratchpad, None."""
        if (level := self._target.scratchpad_level) is None:
            return None
        # The levels above the scratchpad make no difference, so many placements share an answer.
        return self._tiling(sizes, (*[1] * (level + 1), *units[level + 1 :]), sharing)

    def _tiling(self, sizes: Shape, units: Shape, sharing: Sharing) -> Tiling | None:
        shared, room = tile_sharing(dict(sharing), self._target), self.room(units)
        powers_of_two = self._space.factors == "pow2"
        for staging in self._summary.stagings:
            grid = tile_grid(staging, sizes, units, shared, room, self._target, powers_of_two)
            tiles: list[Shape] = list(map(tuple, grid.largest().tolist()))
            for tile in sorted(tiles, key=lambda tile: (prod(tile), tile[::-1]), reverse=True):
                if self.fits_code(staging, sizes, tile):
                    return Tiling(staging, grid, tile)
        return None

    def tiles(self, tiling: Tiling) -> Array:
        """Return the tiles of the space, one in each row. `fits_code` may still refuse some.

        On numpy, a tile that could grow only adds calls, and a tiny one makes a trial endless.
        """
        return tiling.grid.largest() if self._budget.is_executed else tiling.grid.fitting()

    def room(self, units: Shape) -> int:
        """Return what is left of a scratchpad. All kernels of a binary have the same stacks."""
        target = self._target
        if self._budget.shares_binary and target.largest_stack:
            return target.free_scratchpad(target.counts, target.largest_stack)
        return target.free_scratchpad(units, self._stack)

    def unrolling(self, staging: Staging | None, sizes: Shape, tile: Shape) -> Mapping[str, int]:
        """Return the unroll factor of each loop by its name."""
        if self._unroller is None:
            return {}
        body, classes = self._largest_body(staging, sizes, tile), self._summary.classes
        jammable = [
            nest.loops[position] if nest.loops else classes[n].name
            for nest in (staging or self._summary.stagings[0]).nests
            if nest.can_jam
            for position, n in enumerate(nest.classes)
            if classes[n].kind == Kind.PARALLEL
        ]
        spare = inf if self.is_small(staging, self._budget.instructions) else self._spare(body)
        room = min(max(spare / CODE_MARGIN / 2, 0), self._budget.instructions)
        return self._unroller.factors(body, jammable, room)

    def why_not(self) -> str:
        """Say which limit leaves no kernel."""
        target = self._target
        if 0 < target.largest_stack < self._stack:
            needed, limit = format_bytes(self._stack), format_bytes(target.largest_stack)
            return f"its kernel may need a stack of {needed}, and the target allows {limit}"
        size = binary_size([self._code]) + 2 * _ORDER_MARGIN * self._code.size
        if target.scratchpad_level is None or size > target.most_instructions:
            owner = target.hierarchy[target.memory_level].name
            return f"its kernel does not fit the instruction memory of a {owner}"
        level = target.hierarchy[target.scratchpad_level]
        return (
            f"its smallest tiles and the reserved stacks do not fit "
            f"the {format_bytes(level.scratchpad or 0)} scratchpad of a {level.name}"
        )

    def _largest_body(self, staging: Staging | None, sizes: Shape, tile: Shape) -> Body:
        """Return the kernel with the most code that its DMAs, indices and masks can take."""
        worst = [moving(element_dmas(True, 1, 1, self._target) * 2, sharers=2)]
        added = [buffer for buffer in self._summary.buffers if buffer.added_for is not None]
        return nests_of(self._summary, staging, sizes, tile, None, lambda _: worst, added)

    def fits_code(self, staging: Staging | None, sizes: Shape, tile: Shape) -> bool:
        if 0 < self._target.largest_stack < self._stack:
            return False
        return self.is_small(staging) or self._spare(self._largest_body(staging, sizes, tile)) >= 0

    def is_small(self, staging: Staging | None, added: float = 0) -> bool:
        """Whether it fits with any tile, even if the compiler unrolls all that it can."""
        copies = len(staging.tiles) + len(staging.elements) + len(staging.nests) if staging else 0
        nests = max(inner_loops(self._summary.body), 1)
        most = 3 * self._target.code.unrolls * nests + 64 * copies + added
        return binary_size([self._code]) + CODE_MARGIN * most <= self._target.most_instructions

    def _spare(self, body: Body) -> float:
        """Return how many instructions a kernel leaves free."""
        code = compile_body(body, self._target)
        return self._target.most_instructions - binary_size([code]) - _ORDER_MARGIN * code.size
