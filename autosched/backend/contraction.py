"""Sums of products, by the fastest exact routine that numpy has for their shape."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from autosched.backend.values import Frame, Lanes, LaneValue, extents
from autosched.ir.dtypes import Array

_SHORTEST_CONVERTED = 8
"""Integers are worth turning into floats if each takes part in this many products."""


def contract(factors: Sequence[LaneValue], kept: Lanes, dtype: np.dtype[Any]) -> LaneValue:
    """The product of the factors, summed over their lanes that are not `kept`."""
    kept = tuple(lane for lane in kept if any(lane in factor.lanes for factor in factors))
    if len(factors) == 2:
        product = _matmul(factors[0], factors[1], kept, dtype)
        if product is not None:
            return product
    return _einsum(factors, kept)


def _matmul(
    left: LaneValue, right: LaneValue, kept: Lanes, dtype: np.dtype[Any]
) -> LaneValue | None:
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
    if dtype.kind != "f" and min(m, k, n) < _SHORTEST_CONVERTED:
        return None
    get_left = left.aligned([*batch, *rows, *summed])
    get_right = right.aligned([*batch, *summed, *columns])
    lanes, leading, slot = (*batch, *rows, *columns), extents(batch), object()
    shape = extents(lanes)

    def get(frame: Frame) -> Array:
        a, b = get_left(frame).reshape(*leading, m, k), get_right(frame).reshape(*leading, k, n)
        if dtype.kind != "f":
            return _integer_matmul(a, b).reshape(shape)
        frame[slot] = np.matmul(a, b, out=frame.get(slot))
        return frame[slot].reshape(shape)

    return LaneValue(lanes, get)


def _integer_matmul(a: Array, b: Array) -> Array:
    """BLAS has no integers, but floats are exact while every partial sum fits their mantissa."""
    bound = a.shape[-1] * prod(max(-int(x.min()), int(x.max())) for x in (a, b))
    for bits, real, whole in ((24, np.float32, np.int32), (53, np.float64, np.int64)):
        if bound <= 1 << bits:
            return (a.astype(real) @ b.astype(real)).astype(whole).astype(a.dtype, copy=False)
    return np.einsum("...mk,...kn->...mn", a, b)


def _einsum(factors: Sequence[LaneValue], kept: Lanes) -> LaneValue:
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

    return LaneValue(kept, get)
