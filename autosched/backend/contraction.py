"""Sums of products, by the fastest exact routine that numpy has for their shape."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from autosched.backend.values import Frame, Lanes, Value, extents
from autosched.ir.dtypes import Array


def contract(factors: Sequence[Value], kept: Lanes, dtype: np.dtype[Any]) -> Value:
    """The product of the factors, summed over their lanes that are not `kept`."""
    kept = tuple(lane for lane in kept if any(lane in factor.lanes for factor in factors))
    if len(factors) == 2 and dtype.kind == "f":  # BLAS has no integers.
        product = _matmul(factors[0], factors[1], kept)
        if product is not None:
            return product
    return _einsum(factors, kept)


def _matmul(left: Value, right: Value, kept: Lanes) -> Value | None:
    """Lanes that only one factor has, such as leaves that share the other, become rows."""
    if kept and kept[-1] not in right.lanes:
        left, right = right, left
    batch = [lane for lane in kept if lane in left.lanes and lane in right.lanes]
    rows = [lane for lane in left.lanes if lane in kept and lane not in batch]
    columns = [lane for lane in right.lanes if lane in kept and lane not in batch]
    summed = [lane for lane in left.lanes if lane not in kept]
    if set(summed) != set(right.lanes) - set(kept):
        return None
    m, k, n = (prod(extents(lanes)) for lanes in (rows, summed, columns))
    if m * n == 1 and k < 64:  # Too short to pay for a call into BLAS each.
        return None
    get_left, get_right = (
        left.aligned([*batch, *rows, *summed]),
        right.aligned([*batch, *summed, *columns]),
    )
    lanes, leading, slot = (*batch, *rows, *columns), extents(batch), object()
    shape = extents(lanes)

    def get(frame: Frame) -> Array:
        a, b = get_left(frame).reshape(*leading, m, k), get_right(frame).reshape(*leading, k, n)
        frame[slot] = np.matmul(a, b, out=frame.get(slot))
        return frame[slot].reshape(shape)

    return Value(lanes, get)


def _einsum(factors: Sequence[Value], kept: Lanes) -> Value:
    numbers = list(dict.fromkeys(lane for factor in factors for lane in factor.lanes))
    subscripts = [[numbers.index(lane) for lane in factor.lanes] for factor in factors]
    output = [numbers.index(lane) for lane in kept]

    def arguments(arrays: Sequence[Array]) -> list[Any]:
        return [*(x for pair in zip(arrays, subscripts, strict=True) for x in pair), output]

    path: Any = False
    if len(factors) > 2:
        shapes = [np.broadcast_to(0, extents(factor.lanes)) for factor in factors]
        path = np.einsum_path(*arguments(shapes), optimize="greedy")[0]

    def get(frame: Frame) -> Array:
        return np.asarray(np.einsum(*arguments([f.get(frame) for f in factors]), optimize=path))

    return Value(kept, get)
