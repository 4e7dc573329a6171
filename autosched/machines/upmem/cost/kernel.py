"""The DMAs and the instructions of a plan's kernel. A tile's sizes may be arrays."""

from collections.abc import Collection, Hashable, Sequence
from math import prod

from autosched.ir.dtypes import row_major
from autosched.machines.family import KernelCall
from autosched.machines.upmem.layout.code import compile_body
from autosched.machines.upmem.layout.dma import (
    element_dmas,
    is_partial,
    row_dmas,
    window_of,
)
from autosched.machines.upmem.layout.kernel import clearing, moving
from autosched.machines.upmem.space.nests import nests_of
from autosched.machines.upmem.space.plan import TiledPlan, tile_sharing
from autosched.machines.upmem.space.summary import Element, StagedTile
from autosched.machines.upmem.space.tiles import sizes_in, start_step
from autosched.space.geometry import Geometry, geometries_of
from autosched.space.summary import Buffer, Span
from autosched.targets.alignment import round_up, word_of
from autosched.targets.batched import Batched, anywhere, negated
from autosched.targets.events import Launch
from autosched.targets.statements import Body, Nest, Statement


def launch_of(
    plan: TiledPlan, cleared: Sequence[int], strided: Collection[Buffer], operand_bits: int | None
) -> Launch:
    target, geometries = plan.target, geometries_of(plan)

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
        sizes = sizes_in(plan.staging.nests[item.nest], plan.tile)
        if item.buffer in strided:
            return [
                moving(
                    element_dmas(False, prod(_tile_shape(item, geometry, sizes)), itemsize, target)
                )
            ]
        return [statement for _, statement in tile_moves(item, geometry, sizes)]

    added = [buffer for buffer in plan.buffers if buffer.added_for is not None]
    shape = plan.leaf, plan.tile, plan.innermost
    sharers = plan.units[-1] if plan.summary.is_locked else 1
    body = [clearing(size, sharers, target) for size in cleared]
    body = [*body, *nests_of(plan.summary, plan.staging, *shape, moves, added, plan.unrolling)]
    return compile_body(body, target, operand_bits).launch(plan.launches, plan.spread, body)


def kernel_call(plan: TiledPlan, launch: Launch) -> KernelCall:
    """The layout will find those kernels equal that have the same ops, loops and DMAs."""
    leaves = plan.spread.leaves
    is_apart = all(plan.copies(buffer) == leaves for buffer in plan.buffers)
    key = plan.summary.ops, _outline(launch.body), min(leaves, 2) if is_apart else leaves
    return KernelCall(hash(key), launch.code, len(plan.buffers))


def _outline(body: Body) -> Hashable:
    return tuple(
        (x.trips, x.unroll, x.stays_rolled, _outline(x.body))
        if isinstance(x, Nest)
        else (x.size, *x.costs.items())
        for x in body
    )


def tile_moves(
    tile: StagedTile, geometry: Geometry, sizes: Sequence[Batched]
) -> list[tuple[Batched, Statement]]:
    """Return the DMAs that load a tile of these sizes and those that save it, each after whether
    it happens."""
    plan, itemsize = geometry.plan, tile.buffer.itemsize
    *outer, row = geometry.shape or (1,)
    *rows, length = _tile_shape(tile, geometry, sizes) or (1,)
    step, word = _row_step(tile, geometry, sizes), word_of(itemsize, plan.target)
    pitch = round_up(row, word)
    axes = list(zip(rows, row_major((*outer, pitch)), strict=False))
    window = window_of(length, step, pitch, word)
    loads = tile.is_loaded or (tile.is_saved and is_partial(length, step, length >= row, word))
    level = tile.level(tile_sharing(plan.sharing, plan.target))
    sharers = prod(plan.units[len(plan.units) - level :])
    # A column with no padding has no rows, so it moves by elements.
    count = prod(rows)
    is_column = tile.is_indirect and row > 1 and (length == 1) & (count > 1)
    found: list[tuple[Batched, Statement]] = []
    for writes, whole, alone in ((False, loads, tile.is_loaded), (True, *[tile.is_saved] * 2)):
        if anywhere(happens := whole & negated(is_column)):
            dmas = [row_dmas(writes, axes, window, itemsize, plan.target)]
            found.append((happens, moving(dmas, sharers)))
        if anywhere(happens := alone & is_column):
            dmas = element_dmas(writes, count, itemsize, plan.target)
            found.append((happens, moving(dmas, sharers)))
    return found


def _tile_shape(tile: StagedTile, geometry: Geometry, sizes: Sequence[Batched]) -> list[Batched]:
    return [axis.span(tile.spans, 1).size(sizes) for axis in geometry.axes]


def _row_step(tile: StagedTile, geometry: Geometry, sizes: Sequence[Batched]) -> Batched:
    """Return a number that divides each start of a tile's rows."""
    if not geometry.axes:
        return 0
    origin = geometry.axes[-1].span(tile.origins, 0)
    if geometry.is_narrowed:  # The buffer then starts where the leaf's first tile does.
        origin = Span(0, tuple((n, abs(stride)) for n, stride in origin.strides))
    return start_step(origin, sizes, geometry.plan.leaf)
