"""How the copies between a memory and its scratchpad become DMAs, which move whole words.

A tile that mirrors one box of a buffer moves row by row. If a row may start or end inside a word,
the tile holds a *window* of whole words around it, and the kernel reads it from a shift. Such a
window is loaded even if the kernel only writes it, so that saving it keeps the neighbours' values.
Any other copy moves one element at a time, through a word on the stack.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.ir import Operation, SSAValue

from autosched.domains.staging import other_side, why_no_mirror
from autosched.ir.analysis.access import Access
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import ancestor_in, block_of, value_of
from autosched.ir.dialect.kernel import is_staging
from autosched.ir.dtypes import dtype_of
from autosched.machines.memory import Placed
from autosched.targets.alignment import ceiling, contiguous, round_up, row_axis, word_of
from autosched.targets.batched import Batched, gcd, negated, smaller
from autosched.targets.target import Target

ZERO_BLOCK = 256
"""A kernel clears a buffer from a block of so many zero bytes."""


@dataclass(frozen=True)
class Dmas:
    """The DMAs of one copy: `pieces` contiguous pieces of `size` bytes each."""

    writes: bool
    pieces: Batched
    size: Batched
    longest: Batched
    """A longer piece takes several DMAs."""

    @property
    def count(self) -> Batched:
        return self.pieces * ceiling(self.size, self.longest)

    @property
    def bytes(self) -> Batched:
        return self.pieces * self.size


def window_of(length: Batched, step: Batched, pitch: int, word: int) -> Batched:
    """Return the whole words, in elements, that hold a row starting at any multiple of `step`."""
    return smaller(round_up(length + word - gcd(step, word), word), pitch)


def is_partial(length: Batched, step: Batched, ends_row: Batched, word: int) -> Batched:
    """Whether such a row may start or end inside a word that holds its neighbours too."""
    return (step % word > 0) | ((length % word > 0) & negated(ends_row))


def row_dmas(
    writes: bool,
    rows: Sequence[tuple[Batched, int]],
    window: Batched,
    itemsize: int,
    target: Target,
) -> Dmas:
    """Count the DMAs for some rows, given as extents and strides, of `window` elements each."""
    run = contiguous(rows, window)[1]
    pieces, size = prod(n for n, _ in rows) * window // run, run * itemsize
    return Dmas(writes, pieces, size, target.longest_dma or size)


def element_dmas(writes: bool, count: int, itemsize: int, target: Target) -> list[Dmas]:
    """Count the DMAs for single elements. A word that is written in part is read first."""
    word = target.aligned(itemsize)
    directions = [False, True] if writes and word > itemsize else [writes]
    return [Dmas(direction, count, word, word) for direction in directions]


def clearing_dmas(size: int, target: Target) -> Dmas:
    return Dmas(True, 1, size, max(min(ZERO_BLOCK, target.longest_dma or size), target.align))


@dataclass(frozen=True)
class Mirror:
    """The box of a buffer that a tile mirrors. All numbers count elements of a leaf's slot."""

    buffer: SSAValue
    """The kernel's argument, or its own array in memory."""
    base: Expr
    """Where the row starts that holds the box's first element."""
    column: Expr
    """Where in that row the box starts."""
    rows: tuple[tuple[int, int], ...]
    """The extent and the stride of each axis of the tile but the last."""
    window: int
    """What is moved of each row. In the tile, one window follows the other."""
    last_start: int
    """A window starts at the column's word, but no later than here, so it stays in its row."""
    is_shifted: bool
    """Whether the box may start after its window does. The kernel then adds the difference."""
    is_preloaded: bool
    """Whether the tile is loaded where it is allocated, though the IR has no copy for that."""

    def dmas(self, writes: bool, target: Target) -> Dmas:
        return row_dmas(writes, self.rows, self.window, dtype_of(self.buffer.type).itemsize, target)


def mirror_of(
    tile: SSAValue,
    grouped: Mapping[SSAValue, list[Access]],
    memory: Mapping[SSAValue, Placed],
    target: Target,
) -> Mirror | None:
    """Return the box that a tile mirrors, if it can move row by row.

    `grouped` holds the kernel's accesses to each buffer, and `memory` the place of each.
    """
    accesses = grouped.get(tile, [])
    copies = [access for access in accesses if is_staging(access.op)]
    if not copies or (far := other_side(copies[0])).buffer not in memory:
        return None
    if why_no_mirror(accesses, copies, grouped[far.buffer]):
        return None
    placed, near, points = (
        memory[far.buffer],
        copies[0],
        dict(zip(copies[0].points, far.points, strict=True)),
    )
    address, start = placed.address_of(far.indices), dict.fromkeys(far.points, Expr())
    axes: list[tuple[int, int]] = []
    for index in near.indices:
        point = points.get(index.atom) if isinstance(index.atom, Var) else None
        stride = 1 if point is None else address.stride(point)
        if stride is None or (point is None and index != Expr()):
            return None
        axes.append((1 if point is None else point.extent, stride))
    *rows, (length, stride) = axes or [(1, 1)]
    word, first = word_of(placed.itemsize, target), address.substitute(start)
    if stride != 1 or any(n > 1 and step % placed.pitch for n, step in rows):
        return None
    assert isinstance(tile.owner, Operation)
    if not all(_precedes(value_of(var), tile.owner) for var in first.vars):
        return None
    column = _column(far, start, first, placed)
    if column.bounded and column.high + length > placed.row:
        return None
    step = math.gcd(column.constant, *column.terms.values())
    window = window_of(length, step, placed.pitch, word)
    ends_row = not column.terms and column.constant + length == placed.row
    is_preloaded = is_partial(length, step, ends_row, word) and not copies[0].writes
    last_start, is_shifted = placed.pitch - window, bool(step % word)
    return Mirror(
        far.buffer, first - column, column, (*rows,), window, last_start, is_shifted, is_preloaded
    )


def _column(far: Access, start: Mapping[Var, Expr], first: Expr, placed: Placed) -> Expr:
    axis = row_axis(placed.shape)
    if axis is not None and placed.shape[axis] == placed.row:
        return far.indices[axis].substitute(start)
    return first % placed.pitch


def _precedes(value: SSAValue, op: Operation) -> bool:
    """Whether a value is defined when `op` runs."""
    block = block_of(value)
    if not block.is_ancestor(op):
        return False
    owner = value.owner
    return not isinstance(owner, Operation) or owner.is_before_in_block(ancestor_in(block, op))
