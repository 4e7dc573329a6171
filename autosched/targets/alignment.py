"""Rows in whole words, which is what a unit can address, and runs of neighbouring elements."""

from collections.abc import Sequence
from math import prod

from autosched.ir.dtypes import Shape
from autosched.targets.batched import Batched, anywhere, where
from autosched.targets.target import Target


def row_axis(shape: Shape) -> int | None:
    """Return the axis along which elements are neighbours. A single element has none."""
    return max((axis for axis, extent in enumerate(shape) if extent > 1), default=None)


def word_of(itemsize: int, target: Target) -> int:
    """Return how many elements one word holds."""
    return max(target.align // itemsize, 1)


def ceiling(dividend: Batched, divisor: Batched) -> Batched:
    return -(-dividend // divisor)


def round_up(number: Batched, unit: Batched) -> Batched:
    return number + -number % unit


def row_length(shape: Sequence[Batched]) -> Batched:
    """Return the extent of the axis along which elements are neighbours."""
    row = 1
    for extent in shape:
        row = where(extent > 1, extent, row)
    return row


def slot_bytes(shape: Sequence[Batched], itemsize: int, target: Target) -> Batched:
    """Return the size of one leaf's copy of a buffer, with its rows padded to whole words."""
    row = row_length(shape)
    return prod(shape) // row * target.aligned(row * itemsize)


def contiguous(
    axes: Sequence[tuple[Batched, Batched]], run: Batched = 1
) -> tuple[Batched, Batched]:
    """Join axes, given as extents and strides, to a run of elements while they continue it.

    Returns how many of the axes are left over, and the length of the run.
    """
    left, continues = len(axes), True
    for extent, stride in reversed(axes):
        continues = continues & ((extent == 1) | (stride == run))
        if not anywhere(continues):
            break
        left, run = left - continues, run * where(continues, extent, 1)
    return left, run
