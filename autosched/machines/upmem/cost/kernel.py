"""The DMAs and the instructions of one plan's kernel."""

from collections.abc import Collection, Mapping, Sequence
from math import prod

from autosched.ir.dtypes import row_major
from autosched.machines.upmem.layout.code import Body, Statement
from autosched.machines.upmem.layout.dma import Dmas, element_dmas, row_dmas, window_of
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.space.nests import nests_of
from autosched.machines.upmem.space.tiles import sizes_in
from autosched.space.geometry import Geometry
from autosched.space.plan import Plan, tile_sharing
from autosched.space.summary import INDICES, Buffer, Element, StagedTile
from autosched.targets.alignment import round_up, word_of


def added_buffers(plan: Plan) -> list[Buffer]:
    """Return the indices and masks that this plan's steps really add."""
    placement, found = plan.placement, list[Buffer]()
    for buffer in plan.summary.buffers:
        if (n := buffer.added_for) is not None:
            extent = plan.summary.classes[n].extent
            is_padded = placement.spread[n] * placement.tile[n] > extent
            if is_padded or (buffer.name == INDICES and plan.leaf[n] < extent):
                found.append(buffer)
    return found


def kernel_body(
    plan: Plan, geometries: Mapping[Buffer, Geometry], strided: Collection[Buffer] = ()
) -> Body:
    """Return the kernel's nests. The elements of a `strided` buffer each lie in their own word."""
    target, units = plan.target, plan.placement.units
    levels = tile_sharing(plan.sharing, target)

    def moves(item: StagedTile | Element) -> Sequence[Statement]:
        if (geometry := geometries.get(item.buffer)) is None:
            return []
        itemsize = item.buffer.itemsize
        if isinstance(item, Element):
            # An array of one element has its word to itself.
            size = itemsize if geometry.shape else target.aligned(itemsize)
            return [moving(element_dmas(item.writes, 1, size, target))]
        if not (item.is_loaded or item.is_saved):
            return []
        assert plan.staging is not None
        shape, step = geometry.tile(item, sizes_in(plan.staging.nests[item.nest], plan.tile))
        if item.buffer in strided:
            return [moving(element_dmas(False, prod(shape), itemsize, target))]
        level = levels.get(item.buffer.input, 0) * item.may_share
        sharers = prod(units[len(units) - level :])
        return [moving([dmas], sharers) for dmas in _tile_dmas(item, shape, int(step), geometry)]

    added = added_buffers(plan)
    return nests_of(
        plan.summary,
        plan.staging,
        plan.leaf,
        plan.tile,
        plan.innermost,
        moves,
        added,
        plan.unrolling,
    )


def _tile_dmas(tile: StagedTile, shape: Sequence[int], step: int, geometry: Geometry) -> list[Dmas]:
    target, itemsize = geometry.plan.target, tile.buffer.itemsize
    (*outer, row), (*rows, length) = geometry.shape or (1,), shape or (1,)
    word = word_of(itemsize, target)
    pitch = round_up(row, word)
    window = window_of(length, step, pitch, word)
    strides = row_major((*outer, pitch))
    is_partial = bool(step % word or (length % word and length < row))
    directions = [False] * (tile.is_loaded or (tile.is_saved and is_partial)) + [
        True
    ] * tile.is_saved
    axes = list(zip(rows, strides, strict=False))
    return [row_dmas(writes, axes, window, itemsize, target) for writes in directions]
