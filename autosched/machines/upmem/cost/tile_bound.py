"""The least time of a kernel under each of its tiles, once the placement is decided."""

from math import prod
from typing import Any

import numpy as np

from autosched.ir.dtypes import Array
from autosched.machines.upmem.cost.instruction_bound import InstructionBound
from autosched.machines.upmem.cost.prices import unit_cycles
from autosched.machines.upmem.space.nests import tile_order
from autosched.machines.upmem.space.tiles import sizes_in, tiled_classes
from autosched.space.geometry import Geometry
from autosched.space.plan import Plan, tile_sharing
from autosched.space.summary import StagedTile
from autosched.targets.alignment import round_up, word_of
from autosched.targets.constants import Values
from autosched.targets.events import Spread


def tile_bounds(
    plan: Plan, tiles: Array, instructions: InstructionBound, values: Values
) -> dict[int | None, Array]:
    """Return, for each innermost class, the least cycles of a launch under each tile.

    A tile with which the class cannot be innermost has infinity. `plan` needs no tile itself.
    """
    staging, leaf, units = plan.staging, plan.leaf, plan.placement.units
    assert staging is not None
    staged = [
        x for x in staging.tiles if (x.is_loaded or x.is_saved) and x.buffer.added_for is None
    ]
    trips, tiled = np.array(leaf) // tiles, tiled_classes(staging)
    looped = [n for n in tiled if leaf[n] > 1]
    if instructions.is_perfect and all(any(n in x.classes for x in staged) for n in looped):
        issued = instructions.of_tiles(tiles, leaf)
    else:
        issued = instructions.of_share(leaf, is_leaf=True)
    visits = [_Visit(tile, plan, tiles, values) for tile in staged]
    leaves, found = Spread.of(units, plan.target).leaves, dict[int | None, Array]()
    for innermost in (*looped, None):
        if innermost is None:
            is_option = (trips[:, looped] == 1).all(1)
        else:
            later = [n for n in looped if n > innermost and len(staging.nests) > 1]
            is_option = (trips[:, innermost] > 1) & (trips[:, later] == 1).all(1)
        if not is_option.any():
            continue
        dmas = moved = barriers = 0
        for visit in visits:
            times = visit.times(trips, innermost)
            dmas, moved = dmas + times * visit.dmas, moved + times * visit.cycles
            barriers = barriers + times * visit.barriers
        total = issued + dmas * values["dma_issue_cycles"]
        cycles = unit_cycles(total, moved, dmas, barriers, leaves, values)
        found[innermost] = np.where(is_option, cycles, np.inf)
    return found


class _Visit:
    """A leaf's share of the DMAs that move a tile once. It follows `lowering.device.dma`."""

    def __init__(self, tile: StagedTile, plan: Plan, tiles: Array, values: Values) -> None:
        assert plan.staging is not None
        self._tile, self._plan, self._nest = tile, plan, plan.staging.nests[tile.nest]
        target, units, itemsize = plan.target, plan.placement.units, tile.buffer.itemsize
        geometry, word = Geometry(tile.buffer, plan), word_of(itemsize, target)
        shape, step = geometry.tile(tile, sizes_in(self._nest, list(tiles.T)))
        (*outer, row), (*rows, length) = geometry.shape or (1,), shape or (1,)
        stride = round_up(row, word)
        run = np.minimum(round_up(length + word - np.gcd(step, word), word), stride)
        pieces: Any = 1
        for extent, whole in zip(reversed(rows), reversed(outer), strict=True):
            joins = (run == stride) & (pieces == 1)
            run, pieces = np.where(joins, run * extent, run), np.where(joins, 1, pieces * extent)
            stride *= whole
        level = tile_sharing(plan.sharing, target).get(tile.buffer.input, 0) * tile.may_share
        sharers, size = prod(units[len(units) - level :]), run * itemsize
        count = pieces * -(-size // (target.longest_dma or size)) / sharers
        is_partial = (step % word > 0) | ((length % word > 0) & (length < row))
        loads, saves = tile.is_loaded | (tile.is_saved & is_partial), int(tile.is_saved)
        each = loads * values["dma_read_cycles"] + saves * values["dma_write_cycles"]
        transferred = (loads + saves) * pieces * size / sharers
        self.dmas = (loads + saves) * count
        self.cycles = each * count + transferred * values["dma_byte_cycles"]
        self.barriers = (loads + saves) * 2 * (sharers > 1)

    def times(self, trips: Array, innermost: int | None) -> Any:
        """Count the visits: a tile is hoisted out of the innermost loops that do not move it."""
        tile, plan, times, is_inside = self._tile, self._plan, 1.0, np.False_
        for n in reversed(tile_order(self._nest.classes, innermost)):
            is_inside = is_inside | ((trips[:, n] > 1) & (n in tile.classes))
            times = times * np.where(is_inside, trips[:, n], 1)
        is_inside = is_inside | (not tile.is_sole)
        for n in reversed(range(plan.summary.outer)) if self._nest.loops is not None else ():
            is_inside = is_inside | (plan.leaf[n] > 1 and n in tile.classes)
            times = times * np.where(is_inside, plan.leaf[n], 1)
        return times
