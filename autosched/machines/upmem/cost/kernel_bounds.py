"""The least price of a kernel: under any tile for a batch of placements, and under each tile."""

from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from autosched.ir.dtypes import Array
from autosched.machines.upmem.cost.instruction_bound import InstructionBound
from autosched.machines.upmem.cost.kernel import tile_moves
from autosched.machines.upmem.cost.prices import LeafCycles, seconds_of
from autosched.machines.upmem.space.kernel_space import StagingSpace
from autosched.machines.upmem.space.nests import tile_order
from autosched.machines.upmem.space.summary import StagedTile, Staging, TiledNest
from autosched.machines.upmem.space.tiles import sizes_in, tiled_classes
from autosched.space.batch import PlanBatch
from autosched.space.footprints import footprint, is_dense
from autosched.space.geometry import Geometry
from autosched.space.placements import Placement
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.store.trial import Parameters
from autosched.targets.batched import Batched, larger, smaller
from autosched.targets.events import Spread


class BoundedStagingSpace(StagingSpace):
    """The decisions of a kernel, with the lower bounds by which the exact search skips most."""

    @cached_property
    def _instructions(self) -> InstructionBound:
        return InstructionBound(self.staged, self.machine, "unroll" in self.space.allow)

    @cached_property
    def _streamed(self) -> dict[Buffer, int]:
        """The operands that any staging moves whole, and in how many directions."""
        tiles = self.staged.stagings[0].tiles if self.target.scratchpad_level is not None else ()
        return {
            tile.buffer: tile.is_loaded + tile.is_saved
            for tile in tiles
            if is_dense(tile.buffer) and tile.buffer.host
            if all(span.base == 1 for span in tile.buffer.spans)
        }

    def context(self, placement: Placement) -> Hashable:
        """DPUs share nothing while they run, but each rank draws power."""
        return self.machine.price_of_second(Spread.of(placement.units, self.target).groups)

    def bound(self, batch: PlanBatch) -> Batched:
        return self._least_seconds(batch) * self.machine.price_of_second(batch.spread.groups)

    def _least_seconds(self, batch: PlanBatch) -> Batched:
        values, leaves = self.machine.values, batch.spread.leaves
        issued = self._instructions.of_share(batch.leaf, batch.is_whole)
        moved = values["dma_byte_cycles"] * sum(
            footprint(buffer, batch.leaf) * (buffer.itemsize * directions) * batch.copies(buffer)
            for buffer, directions in self._streamed.items()
        )
        if batch.is_whole:
            return seconds_of(LeafCycles(issued, moved / leaves).of_unit(leaves, values), values)
        issued, moved = issued / batch.open_units, moved / batch.open_units
        pipeline, alone = issued / values["issue_width"], issued * values["issue_interval"]
        busiest = larger(pipeline, moved)
        # With few leaves each one's own pace limits, and with many some of the DMA is exposed.
        many = max(min(values["issue_interval"] * values["issue_width"] // 1, batch.most_leaves), 2)
        exposed = values["dma_exposed"] * smaller(pipeline, moved) * (1 - 1 / many)
        with_many = larger(busiest, alone / batch.most_leaves) + exposed
        return seconds_of(smaller(larger(busiest, alone / (many - 1)), with_many), values)

    def ranked(self, plan: Plan) -> Iterator[tuple[float, Parameters | None]]:
        if (tiling := self.tiling(plan.shape)) is None:
            yield from [(0, {})] if self.fits(plan.shape) else []
            return
        staging, tiles = tiling.staging, self.tiles(tiling)
        bounds = self._tile_bounds(plan, staging, tiles)
        innermost, of_second = list(bounds), self.machine.price_of_second(plan.spread.groups)
        cycles = np.concatenate([np.broadcast_to(x, len(tiles)) for x in bounds.values()])
        # Of tiles that may tie, the larger is tried first.
        for number in len(cycles) - 1 - np.argsort(cycles[::-1], kind="stable"):
            order, row = divmod(int(number), len(tiles))
            tile = tuple(tiles[row].tolist())
            fits = self.fits_code(staging, plan.leaf, tile)
            price = seconds_of(float(cycles[number]), self.machine.values) * of_second
            yield price, self.decisions(staging, tile, innermost[order]) if fits else None

    def _tile_bounds(self, plan: Plan, staging: Staging, tiles: Array) -> dict[int | None, Array]:
        """Return, for each innermost class, the least cycles of a launch under each tile.

        A tile with which the class cannot be innermost has infinity.
        """
        leaf, values, instructions = plan.leaf, self.machine.values, self._instructions
        staged = [
            x for x in staging.tiles if (x.is_loaded or x.is_saved) and x.buffer.added_for is None
        ]
        trips, looped = np.array(leaf) // tiles, [n for n in tiled_classes(staging) if leaf[n] > 1]
        if instructions.is_perfect and all(any(n in x.classes for x in staged) for n in looped):
            issued = instructions.of_tiles(tiles, leaf)
        else:
            issued = instructions.of_share(leaf, is_leaf=True)
        moves = [
            (tile, happens, LeafCycles.of(statement.costs, values))
            for tile in staged
            for sizes in [sizes_in(staging.nests[tile.nest], list(tiles.T))]
            for happens, statement in tile_moves(tile, Geometry(tile.buffer, plan), sizes)
        ]
        found: dict[int | None, Array] = {}
        for innermost in (*looped, None):
            if innermost is None:
                is_option = (trips[:, looped] == 1).all(1)
            else:
                later = [n for n in looped if n > innermost and len(staging.nests) > 1]
                is_option = (trips[:, innermost] > 1) & (trips[:, later] == 1).all(1)
            if not is_option.any():
                continue
            cycles = LeafCycles(issued, 0)
            for tile, happens, own in moves:
                times = happens * _visits(tile, staging.nests[tile.nest], plan, trips, innermost)
                cycles = LeafCycles(*(a + times * b for a, b in zip(cycles, own, strict=True)))
            found[innermost] = np.where(
                is_option, cycles.of_unit(plan.spread.leaves, values), np.inf
            )
        return found


def _visits(
    tile: StagedTile, nest: TiledNest, plan: Plan, trips: Array, innermost: int | None
) -> Batched:
    """A tile is hoisted out of the innermost loops that do not move it."""
    times, is_inside = 1.0, np.False_
    for n in reversed(tile_order(nest.classes, innermost)):
        is_inside = is_inside | ((trips[:, n] > 1) & (n in tile.classes))
        times = times * np.where(is_inside, trips[:, n], 1)
    is_inside = is_inside | (not tile.is_sole)
    for n in reversed(range(plan.summary.outer)) if nest.loops is not None else ():
        is_inside = is_inside | (plan.leaf[n] > 1 and n in tile.classes)
        times = times * np.where(is_inside, plan.leaf[n], 1)
    return times
