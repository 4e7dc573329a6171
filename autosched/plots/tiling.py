"""Which units hold which part of an operand, found from its window and never from its elements.

The answer is a grid of blocks. It is given one tier at a time: the launches, then the units of
the outermost level in the first launch, then the units inside the first of those, and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.views import Layout
from autosched.ir.dtypes import Shape, row_major, shape_of

Integers = NDArray[np.int64]
Progression = tuple[int, int]
"""A count, and the step between the indices."""

_MOST_BOXES = 1 << 17
_MOST_STRIPES = 56
_MOST_BLOCKS = 1 << 12


@dataclass(frozen=True)
class Tier:
    """A level, or the host loops."""

    name: str
    variables: tuple[Var, ...]

    @property
    def count(self) -> int:
        return prod(var.extent for var in self.variables)


@dataclass(frozen=True)
class BlockGrid:
    axes: list[tuple[int, ...]]
    """The operand's axes that each axis of the grid stands for; several if tiles cross them."""
    starts: list[Integers]
    stops: list[Integers]
    """For each axis, the indices that its blocks span."""
    holders: NDArray[np.bool_]
    """It is indexed by unit, and then by block. Of very many launches, it has only the first."""
    is_cropped: bool
    """Whether the pattern is too fine to be given whole, so that this is its beginning."""


def tiling(window: Layout, tiers: Sequence[Tier], depth: int) -> BlockGrid:
    """Over the units of `tiers[depth]`, inside the first unit of each tier before it.

    The first tier covers the whole operand, and the others only what they hold.
    """
    offsets, units, count = _offsets(window, tiers, depth)
    runs = [(n, step) for n, step in zip(window.shape, window.strides, strict=True) if n > 1]
    offsets = offsets + sum((n - 1) * step for n, step in runs if step < 0)
    runs = _joined([(n, abs(step)) for n, step in runs if step], only_overlaps=True)
    axes, shape, corners, patterns = _separated(shape_of(window.root.type), offsets, runs)
    origin, limits = corners.min(axis=0), np.array(shape)
    while True:
        found = _boxes(units, corners, patterns, limits)
        if isinstance(found, int):
            crowded = found
        else:
            boxes = _coalesced(found)
            spans = [_spans(boxes, a, int(n) if depth == 0 else None) for a, n in enumerate(limits)]
            sizes = [len(starts) for starts, _ in spans]
            if len(boxes) <= 8 * _MOST_BLOCKS and count * prod(sizes) <= _MOST_BLOCKS**2:
                holders = _painted(boxes, [starts for starts, _ in spans], count)
                sizes = [len(changes(holders, axis + 1)) for axis in range(len(sizes))]
                most = max(_MOST_STRIPES, 2 * count + 2)
                if max(sizes) <= most and prod(sizes) <= max(_MOST_BLOCKS, 4 * count):
                    starts, stops = map(list, zip(*spans, strict=True))
                    return BlockGrid(axes, starts, stops, holders, tuple(limits) != shape)
            crowded = int(np.argmax(sizes))
        reach = int(limits[crowded] - origin[crowded])
        if not isinstance(found, int):
            reach = min(reach, int(found[:, 2 + 2 * crowded].max() - origin[crowded]))
        limits[crowded] = origin[crowded] + max(reach // 2, 1)


def changes(holders: NDArray[np.bool_], axis: int) -> Integers:
    """Return the blocks along an axis whose holders are not those of the block before."""
    others = tuple(other for other in range(holders.ndim) if other != axis)
    return np.flatnonzero(np.insert(np.diff(holders, axis=axis).any(axis=others), 0, True))


def _painted(boxes: Integers, starts: Sequence[Integers], count: int) -> NDArray[np.bool_]:
    holders = np.zeros((count, *map(len, starts)), np.bool_)
    places = [np.searchsorted(s, boxes[:, 1 + 2 * a : 3 + 2 * a]) for a, s in enumerate(starts)]
    for unit, *ranges in zip(boxes[:, 0].tolist(), *(p.tolist() for p in places), strict=True):
        holders[(unit, *(slice(*ends) for ends in ranges))] = True
    return holders


def _offsets(window: Layout, tiers: Sequence[Tier], depth: int) -> tuple[Integers, Integers, int]:
    """Return where each leaf's window starts, its unit, and the number of units."""
    tier, used = tiers[depth], window.offset.vars
    inner = [var for later in tiers[depth + 1 :] for var in later.variables if var in used]
    count = min(tier.count, _MOST_BLOCKS, max(_MOST_BOXES // prod(v.extent for v in inner), 1))
    units, *grids = np.indices((count, *(var.extent for var in inner))).reshape(len(inner) + 1, -1)
    values = dict(zip(inner, grids, strict=True))
    own = np.unravel_index(units, [var.extent for var in tier.variables] or [1])
    values |= dict(zip(tier.variables, own, strict=False))
    offsets = window.offset.evaluate(lambda var: values.get(var, 0)) + np.zeros_like(units)
    return offsets, units, count


def _joined(runs: Sequence[Progression], only_overlaps: bool = False) -> list[Progression]:
    """Return the same indices in fewer runs, by rising step."""
    joined: list[Progression] = []
    for count, step in sorted(runs, key=lambda run: run[1]):
        inner, unit = joined[-1] if joined else (0, 1)
        if step % unit == 0 and step + only_overlaps <= inner * unit:
            joined[-1] = inner + (count - 1) * step // unit, unit
        else:
            joined.append((count, step))
    return joined


def _separated(
    whole: Shape, offsets: Integers, runs: Sequence[Progression]
) -> tuple[list[tuple[int, ...]], Shape, Integers, list[list[Progression]]]:
    """Axes on which each window is a product: their shape, its corner, and its runs on each.

    Two axes become one where a window runs over the end of a row, or along a diagonal.
    """
    axes: list[tuple[int, ...]] = [(axis,) for axis in range(len(whole))] or [()]
    while True:
        shape = tuple(prod(whole[axis] for axis in group) for group in axes)
        corners = np.stack(np.unravel_index(offsets, shape), axis=1).astype(np.int64)
        units, patterns, crossed = row_major(shape), [list[Progression]() for _ in axes], None
        pending = list(runs)
        while pending:
            count, step = pending.pop()
            axis = next(a for a, unit in enumerate(units) if unit <= step)
            row = units[axis] * shape[axis] // step
            if step % units[axis]:
                crossed = axis
            elif axis and count > row and count % row == 0 and row * step == units[axis - 1]:
                pending += [(row, step), (count // row, row * step)]  # These are whole rows.
            else:
                patterns[axis].append((count, step // units[axis]))
        for axis, pattern in list(enumerate(patterns))[1:]:
            if corners[:, axis].max() + sum((n - 1) * step for n, step in pattern) >= shape[axis]:
                crossed = axis - 1
        if crossed is None:
            return axes, shape, corners, [_joined(pattern) for pattern in patterns]
        axes[crossed : crossed + 2] = [axes[crossed] + axes[crossed + 1]]


def _boxes(
    units: Integers, corners: Integers, patterns: Sequence[Sequence[Progression]], limits: Integers
) -> Integers | int:
    """Rows of a unit, and a start and a stop on each axis. Or the axis that makes too many."""
    boxes = np.column_stack([units, np.repeat(corners, 2, axis=1)])[(corners < limits).all(axis=1)]
    pieces = [1] * len(patterns)
    for axis, pattern in enumerate(patterns):
        start, length = 1 + 2 * axis, 1
        for count, step in reversed(pattern):
            if step == 1:
                length = count
                continue
            count = min(count, -((boxes[:, start].min() - limits[axis]) // step))
            pieces[axis] *= count
            if count > 1 and len(boxes) * count > _MOST_BOXES:
                return int(np.argmax(pieces))
            boxes = np.repeat(boxes, count, axis=0)
            boxes[:, start] += np.arange(len(boxes)) % count * step
            boxes = boxes[boxes[:, start] < limits[axis]]
        boxes[:, start + 1] = np.minimum(boxes[:, start] + length, limits[axis])
    return boxes


def _coalesced(boxes: Integers) -> Integers:
    """Join the boxes of a unit where they touch."""
    for start in range(boxes.shape[1] - 2, 0, -2):
        others = np.delete(boxes, [start, start + 1], axis=1)
        order = np.lexsort((boxes[:, start + 1], boxes[:, start], *others.T))
        boxes, others = boxes[order], others[order]
        # A box on this axis is as long as any other, or cut by the limit, so the stops rise too.
        apart = (others[1:] != others[:-1]).any(axis=1) | (boxes[1:, start] > boxes[:-1, start + 1])
        stops = boxes[np.append(apart, True), start + 1]
        boxes = boxes[np.insert(apart, 0, True)]
        boxes[:, start + 1] = stops
    return boxes


def _spans(boxes: Integers, axis: int, extent: int | None) -> tuple[Integers, Integers]:
    """Cut an axis at all ends of boxes. With no extent, keep only what some box covers."""
    starts, stops = np.sort(boxes[:, 1 + 2 * axis]), np.sort(boxes[:, 2 + 2 * axis])
    ends = np.unique(np.concatenate([starts, stops, [0, extent] if extent else starts[:1]]))
    inside = np.searchsorted(starts, ends[:-1], "right") > np.searchsorted(
        stops, ends[:-1], "right"
    )
    kept = inside | bool(extent)
    return ends[:-1][kept], ends[1:][kept]
