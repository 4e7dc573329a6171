"""Rotary position embeddings."""

from math import prod

from xdsl.ir.affine import AffineExpr

from autosched.frontends.onnx.caches import positions_from
from autosched.frontends.onnx.checking import check_shape, count_of
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nests import Read, concat, nest, part, reshape, take, widened
from autosched.frontends.onnx.promises import promise
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import Node, Value


def angles_at(positions: Value, cosines: Value, sines: Value) -> list[Value]:
    """Return the rows of both tables for each sample and token."""
    check_shape(cosines, "cos_cache", None, None)
    check_shape(sines, "sin_cache", *cosines.shape)
    return [take(table, positions, 0) for table in (cosines, sines)]


def rotated(x: Value, angles: list[Value], interleaved: bool, token_axis: int = 1) -> Value:
    """Turn pairs of elements of each head. `x` has the axes batch, tokens and heads, and a head's.

    A pair is two neighbours if `interleaved`, and else has one element in each half.
    Elements for which there are no angles stay as they are.
    """
    pairs, size = angles[0].shape[-1], x.shape[3]
    if 2 * pairs > size:
        raise ValueError(f"its cos_cache has {pairs} columns, too many for heads of size {size}")
    pair, member = (3, 4) if interleaved else (4, 3)
    shape = (*x.shape[:3], *((pairs, 2) if interleaved else (2, pairs)))
    front = reshape(part(x, {3: range(2 * pairs)}), shape)
    reads: list[Read] = [
        (front, [AffineExpr.constant(n) if loop == member else loop for loop in range(5)])
        for n in range(2)
    ]
    reads += [(table, [0, token_axis, pair]) for table in angles]

    def turn(a: Scalar, b: Scalar, cos: Scalar, sin: Scalar) -> Scalar:
        return a.counter(member).equals(0).select(a * cos - b * sin, a * sin + b * cos)

    turned = reshape(nest(reads, shape, range(5), widened(turn)), (*x.shape[:3], 2 * pairs))
    return concat([turned, part(x, {3: range(2 * pairs, size)})], 3)


def _rotary_embedding(node: Node) -> Value:
    x, positions = node[0], node[1]
    check_shape(node[2], "cos_cache", None, None)
    if x.rank not in (3, 4):
        raise ValueError(f"its input must have 3 or 4 axes, not {x.rank}")
    (rows, pairs), width = node[2].shape, node.get("rotary_embedding_dim")
    batch, count = x.shape[0], x.shape[-2]
    if x.rank == 3:
        heads = count_of(node, "num_heads") if width else x.shape[2] // (2 * pairs)
        x = reshape(x, (batch, count, heads, -1))
    if (width or x.shape[3]) != 2 * pairs:
        raise ValueError(f"its cos_cache must have {(width or x.shape[3]) / 2:g} columns")
    if positions.rank < 2 and prod(positions.shape) == 1:
        promise(positions, 0, rows - count)
        positions = positions_from(reshape(positions, [1]), count)
    else:
        check_shape(positions, "position_ids", batch, count)
        promise(positions, 0, rows - 1)
    angles = angles_at(positions, node[2], node[3])
    y = rotated(x, angles, bool(node.get("interleaved")), node[0].rank - 2)
    return reshape(y, node[0].shape)


OPS = {
    "RotaryEmbedding": ContribOp(
        _rotary_embedding,
        4,
        ("interleaved", "num_heads", "rotary_embedding_dim"),
        {"is_packed_batching": 0, "scale": 1},
    )
}
