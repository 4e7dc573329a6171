"""The tiles and unroll factors that keep a kernel within its scratchpad, its stack and its code."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from math import inf, prod
from typing import NamedTuple

from autosched.domains.dependence import Kind
from autosched.formatting import format_bytes
from autosched.ir.dtypes import Array, Shape
from autosched.machines.family import Machine
from autosched.machines.upmem.layout.code import CODE_MARGIN, binary_size, compile_body, stack_bytes
from autosched.machines.upmem.layout.dma import element_dmas
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.space.nests import nests_of
from autosched.machines.upmem.space.plan import (
    TiledPlan,
    kernel_steps,
    tile_sharing,
    tiled_combining,
)
from autosched.machines.upmem.space.summary import StagedSummary, Staging, inner_loops
from autosched.machines.upmem.space.tiles import TileGrid, tile_grid, tiled_classes
from autosched.machines.upmem.space.unrolling import Unroller, kept_rolled
from autosched.schedule.schedule import Schedule
from autosched.space.budget import Budget
from autosched.space.kernel_space import COMPACT, KernelSpace
from autosched.space.plan import KernelShape, Plan, Sharing
from autosched.space.settings import Space
from autosched.space.tree import DONE, EMPTY, Choice, Option, Tree, choice, trie
from autosched.store.trial import Parameters
from autosched.targets.statements import Body

_ORDER_MARGIN = 0.1 * CODE_MARGIN
"""The order of the tile loops, which is decided later, changes the size of the code a little."""
_COMPACT_ROOMS = (inf, inf, 80, 0)
"""What unrolling may add under each `COMPACT`. From 1 on, the compiler unrolls nothing unasked."""


class Tiling(NamedTuple):
    staging: Staging
    grid: TileGrid
    largest: Shape


class StagingSpace(KernelSpace):
    """Decides the staged tile, and which tile loop runs innermost. Unrolling follows from those."""

    def __init__(
        self, summary: StagedSummary, machine: Machine, space: Space, budget: Budget
    ) -> None:
        super().__init__(summary, target := machine.target, space, budget)
        self.staged, self.machine = summary, machine
        self._names = [model.name for model in summary.classes]
        extents = tuple(model.extent for model in summary.classes)
        self._code = compile_body(self._largest_body(None, extents, ()), target)
        self._stack = stack_bytes(summary.values, self._code)
        may_unroll = "unroll" in space.allow and machine.has_costs
        self._unroller = Unroller(machine) if may_unroll else None
        self._unrolling = cache(self._unrolling)
        self._tiling = lru_cache(maxsize=4096)(self._tiling)

    def fits(self, shape: KernelShape) -> bool:
        if self.target.scratchpad_level is None:
            return self.fits_code(None, shape.sizes, ())
        return self.tiling(shape) is not None

    def tree(self, shape: KernelShape, is_counted: bool) -> Tree:
        if (tiling := self.tiling(shape)) is None:
            return DONE
        staging, sizes, tiles = tiling.staging, shape.sizes, self.tiles(tiling)
        tiled = tiled_classes(staging)

        def expand(_: Option) -> Tree:
            rows = {tuple(tile[n] for n in tiled): tuple(tile) for tile in tiles.tolist()}
            names = [f"{self._names[n]}.tile" for n in tiled]
            return trie(names, list(rows), lambda row: innermost(rows[row]))

        def innermost(tile: Shape) -> Tree:
            if not self.fits_code(staging, sizes, tile):
                return EMPTY
            options = map(self._name_of, _innermost_options(staging, sizes, tile))
            return choice("innermost", dict.fromkeys(options, DONE))

        def count() -> int:
            looped = (tiles[:, tiled] < [sizes[n] for n in tiled]).sum(1)
            return int(looped.clip(1).sum()) if len(staging.nests) == 1 else len(tiles)

        is_quick = self._is_small(staging) or not is_counted
        return Choice("staging", [_style(staging)], expand, count=count if is_quick else None)

    @cached_property
    def is_slow_to_count(self) -> bool:
        """Where the code may not fit, each tile must be tried."""
        return not all(map(self._is_small, self.staged.stagings))

    def baseline(self, shape: KernelShape) -> Parameters:
        """Take the largest tile."""
        if (tiling := self.tiling(shape)) is None:
            return {}
        staging, _, tile = tiling
        return self.decisions(staging, tile, _innermost_options(staging, shape.sizes, tile)[-1])

    def decisions(self, staging: Staging, tile: Shape, innermost: int | None) -> Parameters:
        sizes = {f"{self._names[n]}.tile": tile[n] for n in tiled_classes(staging)}
        return {"staging": _style(staging), **sizes, "innermost": self._name_of(innermost)}

    def _name_of(self, number: int | None) -> str:
        return "" if number is None else self._names[number]

    def completed(self, plan: Plan) -> TiledPlan:
        tiling, innermost = self.tiling(plan.shape), plan.decisions.get("innermost")
        staging, combining = tiling and tiling.staging, plan.combining
        tile = tuple(int(plan.decisions.get(f"{name}.tile", 1)) for name in self._names)
        if combining and self.staged.combining:
            room = self._room(plan.placement.units) if tiling else None
            combining = tiled_combining(combining, self.staged.combining, room)
        return TiledPlan.of(
            plan,
            combining=combining,
            staging=staging,
            tile=tile,
            innermost=self._names.index(str(innermost)) if innermost else None,
            unrolling=self._unrolling(
                staging, plan.leaf, tile, int(plan.decisions.get(COMPACT, 0))
            ),
        )

    @property
    def compactions(self) -> int:
        return len(_COMPACT_ROOMS) - 1 if self._unroller else 0

    def steps(self, schedule: Schedule, plan: Plan) -> Schedule:
        assert isinstance(plan, TiledPlan)
        return kernel_steps(schedule, plan)

    def choice_of(self, decision: str) -> str:
        return "tile order" if decision == "innermost" else "tiles"

    @property
    def parts(self) -> int:
        return len(self.summary.buffers) + len(self.staged.stagings[-1].tiles)

    def tiling(self, shape: KernelShape) -> Tiling | None:
        """Return the first way of staging for which a tile fits. Without a scratchpad, None."""
        level = self.target.scratchpad_level
        if level is None or (self.summary.is_locked and not self.target.reach(level)):
            return None
        # The levels above the scratchpad make no difference, so many placements share an answer.
        units = (*[1] * (level + 1), *shape.units[level + 1 :])
        return self._tiling(shape.sizes, units, shape.sharing)

    def _tiling(self, sizes: Shape, units: Shape, sharing: Sharing) -> Tiling | None:
        shared, room = tile_sharing(dict(sharing), self.target), self._room(units)
        powers_of_two = self.space.factors == "pow2"
        for staging in self.staged.stagings:
            grid = tile_grid(staging, sizes, units, shared, room, self.target, powers_of_two)
            tiles: list[Shape] = list(map(tuple, grid.largest().tolist()))
            for tile in sorted(tiles, key=lambda tile: (prod(tile), tile[::-1]), reverse=True):
                if self.fits_code(staging, sizes, tile):
                    return Tiling(staging, grid, tile)
        return None

    def tiles(self, tiling: Tiling) -> Array:
        """Return the tiles of the space, one in each row. `fits_code` may still refuse some.

        On numpy, a tile that could grow only adds calls, and a tiny one makes a trial endless.
        """
        return tiling.grid.largest() if self.budget.is_executed else tiling.grid.fitting()

    def _room(self, units: Shape) -> int:
        """Return what is left of a scratchpad. All kernels of a binary have the same stacks."""
        target = self.target
        if self.budget.shares_binary and target.largest_stack:
            return target.free_scratchpad(target.counts, target.largest_stack)
        return target.free_scratchpad(units, self._stack)

    def _unrolling(
        self, staging: Staging | None, sizes: Shape, tile: Shape, compact: int
    ) -> Mapping[str, int]:
        """Return the unroll factor of each loop by its name."""
        if self._unroller is None:
            return {}
        body, classes = self._largest_body(staging, sizes, tile), self.staged.classes
        jammable = [
            nest.loops[position] if nest.loops else classes[n].name
            for nest in (staging or self.staged.stagings[0]).nests
            if nest.can_jam
            for position, n in enumerate(nest.classes)
            if classes[n].kind == Kind.PARALLEL
        ]
        spare = inf if self._is_small(staging, self.budget.instructions) else self._spare(body)
        room = min(max(spare / CODE_MARGIN / 2, 0), self.budget.instructions)
        factors = self._unroller.factors(body, jammable, min(room, _COMPACT_ROOMS[compact]))
        return kept_rolled(body, factors, self.target) if compact else factors

    def why_not(self) -> str:
        """Say which limit leaves no kernel."""
        target = self.target
        if 0 < target.largest_stack < self._stack:
            needed, limit = format_bytes(self._stack), format_bytes(target.largest_stack)
            return f"its kernel may need a stack of {needed}, and the target allows {limit}"
        size = binary_size([self._code]) + 2 * _ORDER_MARGIN * self._code.size
        if target.scratchpad_level is None or size > target.most_instructions:
            owner = target.unit_name
            return f"its kernel does not fit the instruction memory of a {owner}"
        level = target.hierarchy[target.scratchpad_level]
        return (
            f"its smallest tiles and the reserved stacks do not fit "
            f"the {format_bytes(level.scratchpad or 0)} scratchpad of a {level.name}"
        )

    def _largest_body(self, staging: Staging | None, sizes: Shape, tile: Shape) -> Body:
        """Return the kernel with the most code that its DMAs, indices and masks can take."""
        worst = [moving(element_dmas(True, 1, 1, self.target) * 2, sharers=2)]
        added = [buffer for buffer in self.staged.buffers if buffer.added_for is not None]
        return nests_of(self.staged, staging, sizes, tile, None, lambda _: worst, added)

    def fits_code(self, staging: Staging | None, sizes: Shape, tile: Shape) -> bool:
        if 0 < self.target.largest_stack < self._stack:
            return False
        return self._is_small(staging) or self._spare(self._largest_body(staging, sizes, tile)) >= 0

    def _is_small(self, staging: Staging | None, added: float = 0) -> bool:
        """Whether it fits with any tile, even if the compiler unrolls all that it can."""
        copies = len(staging.tiles) + len(staging.elements) + len(staging.nests) if staging else 0
        nests = max(inner_loops(self.staged.body), 1)
        most = 3 * self.target.code.unrolls * nests + 64 * copies + added
        return binary_size([self._code]) + CODE_MARGIN * most <= self.target.most_instructions

    def _spare(self, body: Body) -> float:
        """Return how many instructions a kernel leaves free."""
        code = compile_body(body, self.target)
        return self.target.most_instructions - binary_size([code]) - _ORDER_MARGIN * code.size


def _innermost_options(staging: Staging, sizes: Shape, tile: Shape) -> list[int | None]:
    """A tile stays in the scratchpad while a loop runs that it does not move with."""
    looped: list[int | None] = [n for n in tiled_classes(staging) if tile[n] < sizes[n]]
    if not looped:
        return [None]
    return looped if len(staging.nests) == 1 else looped[-1:]


def _style(staging: Staging) -> str:
    return "nests" if staging.nests and not staging.is_whole else "whole"
