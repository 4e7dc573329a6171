"""The staged tiles that fit a scratchpad, found for all sizes at once."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Array, Shape
from autosched.machines.upmem.layout.dma import is_partial, window_of
from autosched.machines.upmem.space.summary import StagedTile, Staging, TiledNest
from autosched.space.summary import Span
from autosched.targets.alignment import round_up, row_axis, word_of
from autosched.targets.batched import Batched, gcd, negated
from autosched.targets.target import Target

_MAX_GRID = 1 << 16


class TileGrid(NamedTuple):
    """All tiles that divide a leaf's share. The masks have an axis for each of `varying`."""

    sizes: Sequence[Sequence[int]]
    varying: Sequence[int]
    fits: Array
    is_aligned: Array
    """Whether a tile's rows start and end on words."""

    def fitting(self) -> Array:
        """Return the tiles that fit, one in each row."""
        return self._rows(self.fits)

    def largest(self) -> Array:
        """Return those that cannot grow. Aligned tiles shut out the others."""
        aligned = self.fits & self.is_aligned
        return self._rows(_maximal(aligned if aligned.any() else self.fits))

    def _rows(self, mask: Array) -> Array:
        points = np.argwhere(mask)
        rows = np.tile(np.array([own[0] for own in self.sizes], np.int64), (len(points), 1))
        for column, n in enumerate(self.varying):
            rows[:, n] = np.array(self.sizes[n])[points[:, column]]
        return rows


def tiled_classes(staging: Staging) -> list[int]:
    return sorted({number for nest in staging.nests for number in nest.classes})


def tile_grid(
    staging: Staging,
    leaf: Shape,
    units: Shape,
    sharing: Mapping[int | None, int],
    room: int,
    target: Target,
    powers_of_two: bool = False,
) -> TileGrid:
    """Find the tiles that fit `room` bytes.

    `leaf` is the size of each class in a leaf, and `sharing` the level of each input's tile.
    """
    level, tiled = target.scratchpad_level, tiled_classes(staging)
    assert level is not None
    sizes = _sizes([leaf[n] if n in tiled else 1 for n in range(len(leaf))], powers_of_two)
    varying = [n for n, options in enumerate(sizes) if len(options) > 1]
    grid: list[Batched] = [options[0] for options in sizes]
    for n, axis in zip(
        varying, np.ix_(*(np.array(sizes[n], np.int64) for n in varying)), strict=True
    ):
        grid[n] = axis
    private = staging.fixed_bytes + sum(map(target.aligned, staging.elements))
    needed, aligned = private * target.copies(units, level), np.True_
    # Nests in a row reuse the space, both in the leaves' own part and in the shared one.
    in_nests: list[list[Batched]] = [[0] * len(staging.nests) for _ in ("own", "shared")]
    for tile in staging.tiles:
        nest = staging.nests[tile.nest]
        size, is_aligned = _tile_bytes(tile, sizes_in(nest, grid), leaf, target)
        copies = target.copies(units, level, tile.level(sharing))
        part = in_nests[copies < target.copies(units, level)]
        # A tile that does not move with its nest is hoisted out of it.
        moving = (grid[n] < leaf[n] for n in tile.classes & {*nest.classes})
        stays = reduce(np.logical_or, moving, np.False_)
        part[tile.nest] = part[tile.nest] + size * copies * stays
        needed, aligned = needed + size * copies * ~stays, aligned & is_aligned
    needed = needed + sum(reduce(np.maximum, part, 0) for part in in_nests)
    fits = np.broadcast_to(needed <= room, [len(sizes[n]) for n in varying])
    return TileGrid(sizes, varying, fits, np.asarray(aligned))


def _sizes(extents: Sequence[int], powers_of_two: bool) -> list[Sequence[int]]:
    sizes: list[Sequence[int]] = [
        [d for d in divisors(extent) if not powers_of_two or d & (d - 1) == 0 or d == extent]
        for extent in extents
    ]
    while prod(map(len, sizes)) > _MAX_GRID:
        longest = max(range(len(sizes)), key=lambda n: len(sizes[n]))
        options = sizes[longest]  # Of three or more, the smallest and the whole stay.
        sizes[longest] = [*options[:-1:2], *options[-1:]] if len(options) > 2 else options[:1]
    return sizes


def sizes_in(nest: TiledNest, tile: Sequence[Batched]) -> list[Batched]:
    """Return a tile's size in each class. Loops around a nest run one iteration at a time."""
    return [size if n in nest.classes else 1 for n, size in enumerate(tile)]


def start_step(origin: Span, tile: Sequence[Batched], leaf: Shape) -> Batched:
    """Return a number that divides every start of a tile on an axis."""
    start, step = origin.base, 0
    for n, stride in origin.strides:
        start = start + min(stride, 0) * (tile[n] - 1)
        step = gcd(step, stride * tile[n] * (tile[n] < leaf[n]))
    return gcd(start, step)


def _tile_bytes(
    tile: StagedTile, grid: Sequence[Batched], leaf: Shape, target: Target
) -> tuple[Batched, Batched]:
    """Return the most that a tile takes, and whether its rows start and end on words."""
    buffer, sizes = tile.buffer, [span.size(grid) * 1.0 for span in tile.spans]
    word, axis = word_of(buffer.itemsize, target), row_axis(tuple(buffer.shape(leaf)))
    if axis is None or not (tile.is_loaded or tile.is_saved):
        return round_up(prod(sizes), word) * buffer.itemsize, True
    length, whole = sizes.pop(axis), buffer.spans[axis].size(leaf)
    step = start_step(tile.origins[axis], grid, leaf)
    is_aligned = negated(is_partial(length, step, length == tile.spans[axis].size(leaf), word))
    if buffer.is_regular and not any(stride < 0 for _, stride in tile.origins[axis].strides):
        window = window_of(length, step, round_up(whole, word), word)
    else:  # Steps may join or shift its axes, so a row may start anywhere.
        window = round_up(length + word - 1, word)
    return prod(sizes) * window * buffer.itemsize, is_aligned


def _maximal(allowed: Array) -> Array:
    """The allowed points beyond which, in every direction, there is no other."""
    beyond = allowed
    for axis in range(allowed.ndim):
        backwards = (*[slice(None)] * axis, slice(None, None, -1))
        beyond = np.logical_or.accumulate(beyond[backwards], axis)[backwards]
    maximal = allowed.copy()
    for axis in range(allowed.ndim):
        before = (slice(None),) * axis
        maximal[*before, :-1] &= ~beyond[*before, 1:]
    return maximal
