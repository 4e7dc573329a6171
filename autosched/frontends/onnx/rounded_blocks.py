"""Activations that are rounded to 8 bits in blocks, as onnxruntime's `accuracy_level=4` has them.

A block is one record of bytes: its integers, their sum, and the step between two integers.
A device pays a fixed cost for each array that it is sent, and so all three travel as one.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from math import ceil

import numpy as np

from autosched.frontends.onnx.nests import aligned, concat, nest, pad, pointwise, reshape
from autosched.frontends.onnx.packing import unpacked
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT8, INT32, UINT8, DType, Value
from autosched.ir.dtypes import wide_dtype

_ALIGNMENT = 8


def filled_up(a: Value, size: int) -> Value:
    """Append zeros to the last axis until it holds whole blocks."""
    return pad(a, [(0, 0)] * (a.rank - 1) + [(0, -a.shape[-1] % size)])


def records_of(a: Value, size: int) -> Value:
    """Return a record for each block. All products of the same activations share them."""
    if size not in a.records:
        shape = (*a.shape[:-1], ceil(a.shape[-1] / size), size)
        a.records[size] = _records(reshape(filled_up(a, size), shape))
    return a.records[size]


def _records(a: Value) -> Value:
    """Each block is scaled so that its largest size is 127."""
    wide, blocks = wide_dtype(a.dtype), range(a.rank - 1)
    largest = nest([aligned(a, a.rank)], a.shape, blocks, lambda x: abs(x.to(wide)), "max")

    def rounded(x: Scalar, size: Scalar) -> Scalar:
        return (x.to(wide) * size.differs(0).select(127 / size, 0)).call("RoundEven").to(INT8)

    integers, summed = pointwise(rounded, a, (largest, blocks)), _total_dtype(a.shape[-1])
    totals = nest([aligned(integers, a.rank)], a.shape, blocks, lambda x: x.to(summed))
    steps = pointwise(lambda size: size / 127, largest)
    parts = [integers, *(unpacked(reshape(x, (*x.shape, 1)), 8) for x in (totals, steps))]
    spare = _spare_bytes(a.shape[-1], wide)
    parts.insert(2, Value.constant(np.broadcast_to(np.int8(0), (*largest.shape, spare))))
    return replace(concat(parts, a.rank - 1), dtype=UINT8)


def total_and_step(byte_at: Callable[[int], Scalar], size: int, wide: DType) -> list[Scalar]:
    """Read the two numbers that follow the `size` integers of a record."""

    def number(start: int, dtype: DType) -> Scalar:
        unsigned = np.dtype(f"u{dtype.itemsize}")
        first, *others = (byte_at(start + n).to(unsigned) for n in range(dtype.itemsize))
        shifted = (byte.binary("<<", 8 * n) for n, byte in enumerate(others, start=1))
        return reduce(operator.or_, shifted, first).bitcast(dtype)

    summed = _total_dtype(size)
    step_start = size + summed.itemsize + _spare_bytes(size, wide)
    return [number(size, summed).to(INT32), number(step_start, wide)]


def _spare_bytes(size: int, wide: DType) -> int:
    """Return how many zeros align each record for a transfer.

    They stand before the step, since the host would repack records whose last bytes are not read.
    """
    return -(size + _total_dtype(size).itemsize + wide.itemsize) % _ALIGNMENT


def _total_dtype(size: int) -> DType:
    """Return the narrowest dtype that holds the sum of a block."""
    return np.dtype(np.int16 if size <= 256 else np.int32)
