"""Rows in whole words, which is what a unit can address, and runs of neighbouring elements."""

from collections.abc import Sequence
from math import prod
from typing import Any

from autosched.ir.dtypes import Shape
from autosched.targets.target import Target


def row_axis(shape: Shape) -> int | None:
    """Return the axis along which elements are neighbours. A single element has none."""
    return max((axis for axis, extent in enumerate(shape) if extent > 1), default=None)


def word_of(itemsize: int, target: Target) -> int:
    """Return how many elements one word holds."""
    return max(target.align // itemsize, 1)


def round_up(number: Any, unit: int) -> Any:
    """Round a number, or an array of them, up to a multiple of `unit`."""
    return number + -number % unit


def slot_bytes(shape: Sequence[int], itemsize: int, target: Target) -> int:
    """Return the size of one leaf's copy of a buffer, with its rows padded to whole words."""
    row = next((extent for extent in reversed(shape) if extent > 1), 1)
    return prod(shape) // row * target.aligned(row * itemsize)


def contiguous(axes: Sequence[tuple[int, int]], run: int = 1) -> tuple[int, int]:
    """Join axes, given as extents and strides, to a run of elements while they continue it.

    Returns how many of the axes are left over, and the length of the run.
    """
    left = len(axes)
    while left and (axes[left - 1][0] == 1 or axes[left - 1][1] == run):
        left -= 1
        run *= axes[left][0]
    return left, run
