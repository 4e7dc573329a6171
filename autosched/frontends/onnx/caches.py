"""Writing new rows into a cache of fixed size, as `TensorScatter` does."""

import numpy as np

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.nests import nest
from autosched.frontends.onnx.promises import promise
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.scatters import reader, scatter
from autosched.frontends.onnx.values import INT64, Node, Translation, Value


def positions_from(starts: Value, count: int, shift: int = 0, period: int | None = None) -> Value:
    """Return `starts[b] + shift + n` for each `n` below `count`, modulo any `period`."""
    if starts.data is not None:
        places = starts.data.astype(INT64)[:, None] + np.arange(shift, shift + count)
        return Value.constant(places % period if period else places, "positions")

    def position(start: Scalar) -> Scalar:
        place = start.to(INT64) + start.counter(1)
        place = place + shift if shift else place
        return place.binary("%", period) if period else place

    return nest([(starts, [0])], (*starts.shape, count), range(2), position)


def write_rows(cache: Value, rows: Value, positions: Value, axis: int) -> Value:
    """Return the cache with row `n` of each sample `b` at `positions[b, n]` of an axis."""
    position = reader(positions)
    return scatter(
        cache,
        rows,
        lambda b, at: [*at[:axis], position(b, [at[0], at[axis]]).as_index(), *at[axis + 1 :]],
    )


def _tensor_scatter(node: Node) -> Value:
    cache, rows, axis = node[0], node[1], axis_of(node.get("axis", -2), node[0].rank)
    if axis == 0:
        raise ValueError("its axis must not be the first, which is the batch")
    batch, capacity = cache.shape[0], cache.shape[axis]
    count = rows.shape[axis] if rows.rank == cache.rank else 0
    fits = rows.shape == (*cache.shape[:axis], count, *cache.shape[axis + 1 :])
    if not fits or count > capacity or rows.dtype != cache.dtype:
        raise ValueError(
            f"an update of {rows.dtype}{list(rows.shape)} does not fit "
            f"into axis {axis} of {cache.dtype}{list(cache.shape)}"
        )
    starts = node.optional(2) or Value.constant(np.zeros(batch, INT64))
    if starts.shape != (batch,):
        raise ValueError(f"its write_indices must have the shape [{batch}]")
    if 0 in rows.shape:
        return cache
    is_circular = node.choice("mode", "linear", "circular") == "circular"
    promise(starts, 0, (np.iinfo(np.int64).max if is_circular else capacity) - count)
    positions = positions_from(starts, count, period=capacity if is_circular else None)
    return write_rows(cache, rows, positions, axis)


OPS: dict[str, Translation] = {"TensorScatter": _tensor_scatter}
