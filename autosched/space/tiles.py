"""The staged tiles that fit a scratchpad, found for all sizes at once."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Array, Shape
from autosched.space.outline import Staging, Tile
from autosched.targets.target import Target

_MAX_GRID = 1 << 12
_MAX_TILES = 96


def tiled_classes(staging: Staging) -> list[int]:
    return sorted({number for nest in staging.nests for number in nest.classes})


def largest_tiles(
    staging: Staging,
    leaf: Shape,
    units: Shape,
    sharing: Mapping[int | None, int],
    target: Target,
    powers_of_two: bool,
) -> list[Shape]:
    """The tiles that fit and cannot grow: a smaller one only takes more transfers.

    `leaf` is the size of each class in a leaf, and `sharing` the level of inputs' tiles.
    Tiles whose rows are a multiple of the DMA alignment, or whole, shut out the others.
    """
    level, tiled = target.scratchpad_level, tiled_classes(staging)
    assert level is not None
    sizes = _sizes([leaf[n] if n in tiled else 1 for n in range(len(leaf))], powers_of_two)
    varying = [n for n, options in enumerate(sizes) if len(options) > 1]
    grid: list[Any] = [options[0] for options in sizes]
    for n, axis in zip(varying, np.ix_(*(np.array(sizes[n], float) for n in varying)), strict=True):
        grid[n] = axis
    private = staging.fixed_bytes + sum(map(target.aligned, staging.elements))
    needed, aligned = private * target.copies(units, level), np.True_
    nested: list[Any] = [0] * len(staging.nests)
    for tile in staging.tiles:
        size, is_aligned = _tile_bytes(tile, grid, leaf, target.align)
        size = size * target.copies(units, level, sharing.get(tile.buffer.input, 0))
        # Nests in a row reuse the space, but a tile that does not move leaves its nest.
        moving = {n for span in tile.spans for n, _ in span.paces} & {
            *staging.nests[tile.nest].classes
        }
        stays = reduce(np.logical_or, (grid[n] < leaf[n] for n in moving), np.False_)
        nested[tile.nest] = nested[tile.nest] + size * stays
        needed, aligned = needed + size * ~stays, aligned & is_aligned
    needed = needed + reduce(np.maximum, nested, 0)
    fits = np.broadcast_to(
        needed <= target.free_scratchpad(units), [len(sizes[n]) for n in varying]
    )
    preferred = fits & aligned
    found: list[Shape] = []
    points = np.argwhere(_maximal(preferred if preferred.any() else fits))
    for point in points[:: len(points) // _MAX_TILES + 1].tolist():
        chosen = dict(zip(varying, point, strict=True))
        found.append(tuple(options[chosen.get(n, 0)] for n, options in enumerate(sizes)))
    return found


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


def _tile_bytes(tile: Tile, grid: Sequence[Any], leaf: Shape, align: int) -> tuple[Any, Any]:
    """With its rows rounded up, and whether they are aligned or whole without that."""
    wholes = [span.size(leaf) for span in tile.buffer.spans]
    row = max((axis for axis, size in enumerate(wholes) if size > 1), default=None)
    sizes = [span.size(grid) for span in tile.spans]
    if row is None:
        return -(-tile.buffer.itemsize // align) * align, True
    length = sizes.pop(row) * tile.buffer.itemsize
    rounded = -(-length // align) * align
    whole = length == tile.spans[row].size(leaf) * tile.buffer.itemsize
    return prod(sizes) * rounded, (rounded == length) | whole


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
