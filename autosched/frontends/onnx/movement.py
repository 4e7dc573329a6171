"""The ops that make constants, or move elements without computing."""

from itertools import accumulate, pairwise
from math import ceil, prod

import numpy as np

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.nests import (
    axes_of,
    broadcast_shape,
    concat,
    expand,
    look_up,
    pad,
    part,
    pointwise,
    reshape,
    take,
    transpose,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import FLOAT, INT64, Node, Translation, Value

MAX_RANGE = 1 << 28


def _constant(node: Node) -> Value:
    ((name, value),) = node.attributes.items()
    return Value.constant(np.asarray(value, FLOAT if "float" in name else None))


def _constant_of_shape(node: Node) -> Value:
    number = node.get("value", np.zeros((), FLOAT)).reshape(())
    return Value.constant(np.broadcast_to(number, node.static(0)))


def _range(node: Node) -> Value:
    start, limit, step = (node.static(position)[0] for position in range(3))
    if (count := max(ceil((limit - start) / step), 0)) > MAX_RANGE:
        raise ValueError(f"{count} elements are past the limit of {MAX_RANGE}")
    return Value.constant((start + step * np.arange(count)).astype(node[0].dtype))


def _reshape(node: Node) -> Value:
    x, shape = node[0], node.static(1, "shape")
    if not node.get("allowzero"):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return reshape(x, shape)


def _flatten(node: Node) -> Value:
    x, axis = node[0], node.get("axis", 1)
    axis = axis if axis == x.rank else axis_of(axis, x.rank)
    return reshape(x, (prod(x.shape[:axis]), prod(x.shape[axis:])))


def _squeeze(node: Node) -> Value:
    x, units = node[0], [axis for axis, size in enumerate(node[0].shape) if size == 1]
    axes = axes_of(node.static(1, "axes") or units, x.rank)
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _unsqueeze(node: Node) -> Value:
    given, shape = node.static(1, "axes"), list(node[0].shape)
    for axis in sorted(axes_of(given, len(shape) + len(given))):
        shape.insert(axis, 1)
    return reshape(node[0], shape)


def _split(node: Node) -> list[Value]:
    x, count = node[0], len(node.outputs)
    axis = axis_of(node.get("axis", 0), x.rank)
    size = x.shape[axis]
    if node.get("num_outputs", count) != count:
        raise ValueError(f"num_outputs is {node.get('num_outputs')}, but it has {count} outputs")
    ends = [min(n * ceil(size / count), size) for n in range(count + 1)]
    if sizes := node.static(1, "split"):
        if len(sizes) != count or sum(sizes) != size or min(sizes) < 0:
            raise ValueError(f"{sizes} does not split an axis of size {size} into {count}")
        ends = list(accumulate(sizes, initial=0))
    return [part(x, {axis: range(*pair)}) for pair in pairwise(ends)]


def _slice(node: Node) -> Value:
    x, starts, ends = node[0], node.static(1, "starts"), node.static(2, "ends")
    axes = axes_of(node.static(3, "axes", range(len(starts))), x.rank)
    steps, spans = node.static(4, default=[1] * len(starts)), dict[int, range]()
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Unlike Python, ONNX takes a start before the front as the first element.
        spans[axis] = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
    return part(x, spans)


def _gather_elements(node: Node) -> Value:
    x, axis = node[0], axis_of(node.get("axis", 0), node[0].rank)
    indices = node[1]
    at = [None if n == axis else n for n in range(x.rank)]
    return look_up(x, [(indices, range(x.rank))], at, indices.shape)


def _gather_nd(node: Node) -> Value:
    x, indices, batch = node[0], node[1], node.get("batch_dims", 0)
    *outer, depth = indices.shape
    if not 0 <= batch <= min(len(outer), x.rank - depth) or x.shape[:batch] != tuple(outer[:batch]):
        raise ValueError(
            f"with batch_dims {batch}, indices of the shape {list(indices.shape)} "
            f"do not suit data of the shape {list(x.shape)}"
        )
    keys = [take(indices, Value.constant(n), len(outer)) for n in range(depth)]
    shape = (*outer, *x.shape[batch + depth :])
    at = [*range(batch), *[None] * depth, *range(len(outer), len(shape))]
    return look_up(x, [(key, range(len(outer))) for key in keys], at, shape)


def _tile(node: Node) -> Value:
    x = node[0]
    pairs = list(zip(node.static(1), x.shape, strict=True))
    axes = [(size,) if count == 1 else (count, size) for count, size in pairs]
    apart = reshape(x, [n for *counts, size in axes for n in ((1, size) if counts else (size,))])
    tiled = expand(apart, [n for sizes in axes for n in sizes])
    return reshape(tiled, list(map(prod, pairs)))


def _pad(node: Node) -> Value:
    x, pads = node[0], node.static(1, "pads") or node.get("paddings", ())
    mode = node.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = axes_of(node.static(3, default=range(x.rank)), x.rank)
    given = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    widths = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    if mode != "constant":
        x = pad(x, [(min(a, 0), min(b, 0)) for a, b in widths])
        for axis, pair in enumerate(widths):
            at = np.pad(np.arange(x.shape[axis]), np.maximum(pair, 0), mode)  # pyright: ignore[reportCallIssue, reportArgumentType]
            x = take(x, Value.constant(at, mode), axis)
        return x
    filler = node.optional(2) or Value.constant(node.get("value", 0))
    if filler.data is not None:
        return pad(x, widths, 0 if filler.number is None else filler.number)
    inside = pad(Value.constant(np.broadcast_to(True, x.shape)), widths)
    return pointwise(Scalar.select, inside, pad(x, widths), reshape(filler, ()))


def _trilu(node: Node) -> Value:
    x, shift = node[0], node.optional(1) or Value.constant(0)

    def term(value: Scalar, k: Scalar) -> Scalar:
        diagonal = value.counter(x.rank - 1) - value.counter(axis_of(-2, x.rank))
        return (diagonal >= k if node.get("upper", 1) else diagonal <= k).select(value, 0)

    return pointwise(term, x, reshape(shift, ()))


def _depth_to_space(node: Node) -> Value:
    (n, c, h, w), b = node[0].shape, node.get("blocksize")
    if node.choice("mode", "DCR", "CRD") == "DCR":
        y = transpose(reshape(node[0], (n, b, b, c // b**2, h, w)), (0, 3, 4, 1, 5, 2))
    else:
        y = transpose(reshape(node[0], (n, c // b**2, b, b, h, w)), (0, 1, 4, 2, 5, 3))
    return reshape(y, (n, c // b**2, h * b, w * b))


def _space_to_depth(node: Node) -> Value:
    (n, c, h, w), b = node[0].shape, node.get("blocksize")
    order = (0, 3, 5, 1, 2, 4) if node.choice("mode", "DCR", "CRD") == "DCR" else (0, 1, 3, 5, 2, 4)
    y = transpose(reshape(node[0], (n, c, h // b, b, w // b, b)), order)
    return reshape(y, (n, c * b * b, h // b, w // b))


OPS: dict[str, Translation] = {
    "Concat": lambda node: concat(node.operands, node.get("axis", 1)),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": _depth_to_space,
    "Expand": lambda node: expand(node[0], broadcast_shape(node[0].shape, node.static(1))),
    "Flatten": _flatten,
    "Gather": lambda node: take(node[0], node[1], axis_of(node.get("axis", 0), node[0].rank)),
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": lambda node: Value.constant(
        np.array(node[0].shape[node.get("start") : node.get("end")], INT64)
    ),
    "Size": lambda node: Value.constant(np.array(prod(node[0].shape), INT64)),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": lambda node: transpose(node[0], node.get("perm", range(node[0].rank)[::-1])),
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
}
