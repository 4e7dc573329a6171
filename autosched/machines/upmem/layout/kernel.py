"""The layout of one kernel: its tiles in the scratchpad, its DMAs, its stack and its code."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from xdsl.ir import Operation, SSAValue

from autosched.domains.staging import other_side
from autosched.ir.analysis.access import Access, accesses_in
from autosched.ir.analysis.loops import children
from autosched.ir.dialect import cnm
from autosched.ir.dialect.counts import Tallies
from autosched.ir.dialect.kernel import Allocation, by_buffer, is_staged, is_staging, tile_level
from autosched.ir.dtypes import Shape, dtype_of, shape_of
from autosched.machines.memory import Placed
from autosched.machines.upmem.layout.code import Code, compile_body, no_counts, stack_bytes
from autosched.machines.upmem.layout.dma import Dmas, Mirror, clearing_dmas, element_dmas, mirror_of
from autosched.machines.upmem.layout.reading import KernelReader, live_values
from autosched.targets.alignment import ceiling
from autosched.targets.statements import Body, Nest, Statement
from autosched.targets.target import Target

_DMA_INSTRUCTIONS, _DMA_LOOP_INSTRUCTIONS = 6, 14
"""The code for one DMA with its two addresses, and for a loop over several."""
_SHARING_INSTRUCTIONS = 12
"""The two barriers of a shared tile, the test of the stack guard, and finding a leaf's turn."""


@dataclass(frozen=True)
class PlacedTile:
    """A tile lies in the shared part of the scratchpad, or else in each leaf's own part."""

    offset: int
    """From the start of that part. In the shared part, the copies of all groups follow."""
    shape: Shape
    """As it is stored, in row-major order. The last axis of a mirror is its window."""
    bytes: int
    sharers: int
    """How many neighbouring leaves share one copy. They share its DMAs too, between barriers."""
    mirror: Mirror | None


@dataclass(frozen=True)
class KernelLayout:
    launch: cnm.LaunchOp
    units: Shape
    memory: Mapping[SSAValue, Placed]
    """The place of each of the kernel's arguments, and of each array that it keeps in memory."""
    tiles: Mapping[SSAValue, PlacedTile]
    dmas: Mapping[Operation, Sequence[Dmas]]
    """What each staging copy moves, and each allocation of a tile that is preloaded."""
    cleared: Sequence[SSAValue]
    """The arguments whose slots the leaves fill with zeros before they start."""
    shared_bytes: int
    own_bytes: int
    """The size of each leaf's own part of the scratchpad. Those follow the shared part."""
    read: Callable[[Tallies], Body]
    """Gives its loops and statements, with the counts of a call or with none."""
    code: Code
    stack: int

    def scratchpad_bytes(self, target: Target) -> int:
        return self.shared_bytes + self.own_bytes * leaves_of(self.units, target)


def leaves_of(units: Shape, target: Target) -> int:
    """Return how many leaves of a workgroup share one scratchpad."""
    level = target.scratchpad_level
    return target.copies(units, target.memory_level if level is None else level)


def moving(dmas: Sequence[Dmas], sharers: int = 1) -> Statement:
    """Return the statement that stands for some DMAs, in a leaf's share of them."""
    costs = no_counts()
    for moved in dmas:
        costs["dma_write_cycles" if moved.writes else "dma_read_cycles"] += moved.count / sharers
        costs["dma_byte_cycles"] += moved.bytes / sharers
        costs["dma_issue_cycles"] += moved.count / sharers
    if sharers > 1:  # The leaves meet before the tile is filled, and after.
        costs["barrier_cycles"] = 2
    size = sum(_DMA_INSTRUCTIONS if np.all(x.count == 1) else _DMA_LOOP_INSTRUCTIONS for x in dmas)
    return Statement(costs, None, size=size + _SHARING_INSTRUCTIONS * (sharers > 1))


def clearing(size: int, sharers: int, target: Target) -> Statement:
    """Return the statement that clears a slot. Its sharers need no barrier until they stage it."""
    statement = moving([clearing_dmas(size, target)], sharers)
    costs = {name: count for name, count in statement.costs.items() if name != "barrier_cycles"}
    return statement._replace(costs=costs)


def lay_out_kernel(
    launch: cnm.LaunchOp,
    buffers: Mapping[SSAValue, Placed],
    cleared: Collection[SSAValue],
    target: Target,
    operand_bits: int | None,
) -> KernelLayout:
    """`buffers` holds the place of all that lies in memory, and `cleared` what is to be zeros."""
    units, grouped = target.units_of(launch.hierarchy), by_buffer(accesses_in(launch))
    arguments = dict(zip(launch.body.block.args, launch.buffers, strict=True))
    memory = {value: buffers[value] for value in grouped if value in buffers}
    memory |= {argument: buffers[buffer] for argument, buffer in arguments.items()}
    placer = _TilePlacer(launch, grouped, memory, target)
    shared_bytes, own_bytes = placer.place(launch, 0, 0)
    tiles, dmas = placer.tiles, dict[Operation, Sequence[Dmas]]()
    moves: dict[Operation, list[Statement]] = {}
    for tile, placed in tiles.items():
        for op, moved in _dmas_of(tile, placed.mirror, grouped.get(tile, []), target):
            dmas[op], moves[op] = moved, [moving(moved, placed.sharers)]
    zeroed: list[SSAValue] = [value for value, buffer in arguments.items() if buffer in cleared]
    clears = [clearing(memory[x].slot_bytes, memory[x].sharers, target) for x in zeroed]

    def read(tallies: Tallies) -> Body:
        return [*clears, *KernelReader(launch, lambda op: moves.get(op, ()), tallies).body]

    code = compile_body(body := read({}), target, operand_bits)
    stack = stack_bytes(live_values(launch) + held_at_once(body), code)
    return KernelLayout(
        launch, units, memory, tiles, dmas, zeroed, shared_bytes, own_bytes, read, code, stack
    )


def held_at_once(body: Body) -> int:
    """Return the most pointers and counters that some nest holds, in slots of two."""

    def count(body: Body) -> int:
        arrays = {item.array for item in body if isinstance(item, Statement)} - {None}
        inner = (1 + count(item.body) for item in body if isinstance(item, Nest))
        return len(arrays) + max(inner, default=0)

    return ceiling(count(body), 2)


def _dmas_of(
    tile: SSAValue, mirror: Mirror | None, accesses: Sequence[Access], target: Target
) -> Iterator[tuple[Operation, list[Dmas]]]:
    if mirror and mirror.is_preloaded:
        assert isinstance(tile.owner, Operation)
        yield tile.owner, [mirror.dmas(False, target)]
    for access in (access for access in accesses if is_staging(access.op)):
        saves = not access.writes
        if mirror:
            yield access.op, [mirror.dmas(saves, target)]
        elif not is_staged(other_side(access).buffer):
            count, itemsize = prod(v.extent for v in access.points), dtype_of(tile.type).itemsize
            yield access.op, element_dmas(saves, count, itemsize, target)


class _TilePlacer:
    """A tile lives until the end of its block, so loops in a row reuse the space."""

    def __init__(
        self,
        launch: cnm.LaunchOp,
        grouped: Mapping[SSAValue, list[Access]],
        memory: Mapping[SSAValue, Placed],
        target: Target,
    ) -> None:
        self._launch, self._grouped, self._memory, self._target = launch, grouped, memory, target
        self._leaves = leaves_of(target.units_of(launch.hierarchy), target)
        self.tiles: dict[SSAValue, PlacedTile] = {}

    def place(self, op: Operation, shared: int, own: int) -> tuple[int, int]:
        """Place the tiles inside an op from these offsets on, and return where they end."""
        inner = list(children(op))
        for tile in (x.memref for x in inner if isinstance(x, Allocation) and is_staged(x.memref)):
            placed = self._tile(tile)
            if placed.sharers > 1:
                self.tiles[tile] = replace(placed, offset=shared)
                shared += placed.bytes * max(self._leaves // placed.sharers, 1)
            else:
                self.tiles[tile] = replace(placed, offset=own)
                own += placed.bytes
        ends = [(shared, own), *(self.place(x, shared, own) for x in inner if x.regions)]
        return max(end for end, _ in ends), max(end for _, end in ends)

    def _tile(self, tile: SSAValue) -> PlacedTile:
        hierarchy, shape = self._launch.hierarchy, shape_of(tile.type)
        sharers = prod(hierarchy[len(hierarchy) - tile_level(self._launch, tile) :])
        if mirror := mirror_of(tile, self._grouped, self._memory, self._target):
            shape = (*(extent for extent, _ in mirror.rows), mirror.window)
        size = self._target.aligned(prod(shape) * dtype_of(tile.type).itemsize)
        return PlacedTile(0, shape, size, sharers, mirror)
