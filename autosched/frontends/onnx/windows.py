"""Convolutions and pools: windows that slide over a padded tensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np
from xdsl.ir.affine import AffineExpr

from autosched.frontends.onnx.contractions import build_contraction, is_quantized
from autosched.frontends.onnx.nests import (
    Read,
    Term,
    identity_of,
    nest,
    pad,
    pointwise,
    reshape,
    same,
    take,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import Node, Translation, Value
from autosched.ir.dtypes import Array


@dataclass(frozen=True)
class _WindowAxis:
    """How the window moves along one spatial axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def widths(self) -> tuple[int, int]:
        """The padding that the windows reach, which `ceil_mode` may take past `after`."""
        end = (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return self.before, max(end - self.before - self.size, 0)

    def index(self, position: int, tap: int) -> AffineExpr:
        dimension = AffineExpr.dimension
        return dimension(position) * self.stride + dimension(tap) * self.dilation

    def taps(self, with_padding: bool) -> Array:
        """How many elements each window holds."""
        at = np.add.outer(
            np.arange(self.count) * self.stride, np.arange(self.kernel) * self.dilation
        )
        end = self.before + self.size
        return (at < end + self.after if with_padding else (at >= self.before) & (at < end)).sum(1)


def _steps(node: Node, x: Value, kernel: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
    rank = x.rank - 2
    strides, dilations = (node.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = node.get("pads") or [0] * 2 * rank
    if rank < 1 or {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise ValueError(f"its kernel, strides, dilations or pads do not suit {list(x.shape)}")
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise ValueError("its kernel, strides and dilations must be from 1, and its pads from 0")
    if list(node.get("kernel_shape") or kernel) != list(kernel):
        raise ValueError(f"its kernel_shape differs from that of its weights, {list(kernel)}")
    return strides, dilations, pads


def _auto_pad(node: Node) -> str:
    return node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def _halves(total: int, mode: str) -> tuple[int, int]:
    before = total // 2 if mode == "SAME_UPPER" else total - total // 2
    return before, total - before


def _axes(node: Node, x: Value, kernel: Sequence[int]) -> list[_WindowAxis]:
    strides, dilations, pads = _steps(node, x, kernel)
    mode, axes = _auto_pad(node), list[_WindowAxis]()
    for n, (size, stride) in enumerate(zip(x.shape[2:], strides, strict=True)):
        span = (kernel[n] - 1) * dilations[n] + 1
        before, after = pads[n :: len(kernel)] if mode == "NOTSET" else (0, 0)
        if mode.startswith("SAME"):
            before, after = _halves(max((size - 1) // stride * stride + span - size, 0), mode)
        if any(pads) and pads[n :: len(kernel)] != [before, after]:
            raise ValueError(f"its pads differ from those of auto_pad {mode}")
        count, rest = divmod(size + before + after - span + stride, stride)
        if rest and node.get("ceil_mode"):
            count += 1
        if node.get("ceil_mode") and (count - 1) * stride >= size + before:
            count -= 1
        if count < 1:
            raise ValueError(f"a window of {span} does not fit in an axis of size {size}")
        axes.append(_WindowAxis(size, kernel[n], stride, dilations[n], before, after, count))
    return axes


def _padded(x: Value, axes: Sequence[_WindowAxis], number: float = 0) -> Value:
    return pad(x, [(0, 0), (0, 0), *(axis.widths for axis in axes)], number)


def _padded_integers(x: Value, w: Value, axes: Sequence[_WindowAxis]) -> Value | None:
    """Return a quantized input with its zero point as padding, if the weights are quantized too."""
    if not (x.encoding and is_quantized(x) and is_quantized(w)) or x.encoding.fold:
        return None
    integers, scale, zero = x.encoding.parts
    if zero.number is None:
        return None
    integers = _padded(integers, axes, zero.number)
    return Value(
        x.dtype, integers.shape, encoding=replace(x.encoding, parts=(integers, scale, zero))
    )


def _slide(x: Value, w: Value, axes: Sequence[_WindowAxis], groups: int) -> Value:
    """The loops are the batch, a group, its filters, the positions, its channels and the taps."""
    batch, (filters, channels, *kernel) = x.shape[0], w.shape
    if groups < 1 or x.shape[1] != channels * groups or filters % groups:
        raise ValueError(f"{list(w.shape)} in {groups} groups does not suit {list(x.shape)}")
    x = _padded_integers(x, w, axes) or _padded(x, axes)
    counts, group = [axis.count for axis in axes], [1] if groups > 1 else []
    if group:
        x = reshape(x, (batch, groups, channels, *x.shape[2:]))
        w = reshape(w, (groups, filters // groups, channels, *kernel))
    shape = (batch, *[groups] * len(group), filters // groups, *counts)
    first, channel = 2 + len(group), len(shape)
    taps = range(channel + 1, channel + 1 + len(axes))
    at = [axis.index(first + n, taps[n]) for n, axis in enumerate(axes)]
    reads: list[Read] = [(x, [0, *group, channel, *at]), (w, [*group, first - 1, channel, *taps])]
    y = build_contraction(reads, (*shape, channels, *kernel), channel)
    return reshape(y, (batch, filters, *counts))


def convolve(node: Node, x: Value, w: Value) -> Value:
    return _slide(x, w, _axes(node, x, w.shape[2:]), node.get("group", 1))


def _biased(y: Value, bias: Value | None) -> Value:
    return y if bias is None else pointwise(lambda a, b: a + b, y, (bias, [1]))


def _conv_transpose(node: Node) -> Value:
    """A convolution by the mirrored kernel, of the input with zeros between its elements."""
    x, w, groups, mode = node[0], node[1], node.get("group", 1), _auto_pad(node)
    kernel, sizes = w.shape[2:], x.shape[2:]
    (strides, dilations, pads), rank = _steps(node, x, kernel), len(kernel)
    extra, wanted = node.get("output_padding") or [0] * rank, node.get("output_shape")
    if mode.startswith("SAME") and not wanted:
        wanted = [size * stride for size, stride in zip(sizes, strides, strict=True)]
    widths, axes = [(0, 0), (0, 0)], list[_WindowAxis]()
    for n, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
        reach = (kernel[n] - 1) * dilations[n]
        full = (size - 1) * stride + reach + 1 + extra[n]
        before, after = pads[n::rank]
        if wanted:
            before = _halves(max(full - wanted[n - rank], 0), mode)[0]
            after = full - wanted[n - rank] - before
        widths.append((reach - before, reach - after + extra[n] - stride + 1))
        count = full - before - after
        axes.append(_WindowAxis(count + reach, kernel[n], 1, dilations[n], 0, 0, count))
    apart = reshape(x, (*x.shape[:2], *(m for size in sizes for m in (size, 1))))
    apart = pad(apart, [(0, 0), (0, 0), *((0, m) for s in strides for m in (0, s - 1))])
    x = reshape(apart, (*x.shape[:2], *(n * s for n, s in zip(sizes, strides, strict=True))))
    grouped = np.arange(prod(w.shape)).reshape(groups, w.shape[0] // groups, *w.shape[1:])
    order = np.flip(grouped.swapaxes(1, 2), tuple(range(3, 3 + rank)))
    order = order.reshape(-1, w.shape[0] // groups, *kernel)
    if w.data is None and not w.is_encoded:
        w = take(reshape(w, [prod(w.shape)]), Value.constant(order, "mirrored"), 0)
    else:
        w = Value.constant(w.elements().take(order), w.name)
    return _biased(_slide(pad(x, widths), w, axes, groups), node.optional(2))


def _pool(
    axes: Sequence[_WindowAxis],
    combiner: str,
    term: Term,
    *padded: Value,
    own: Sequence[Value] = (),
) -> Value:
    """`own` are operands with an element for each window."""
    shape = (*padded[0].shape[:2], *(axis.count for axis in axes))
    at = [0, 1, *(axis.index(2 + n, len(shape) + n) for n, axis in enumerate(axes))]
    reads: list[Read] = [*((x, at) for x in padded), *((x, range(len(shape))) for x in own)]
    return nest(reads, (*shape, *(a.kernel for a in axes)), range(len(shape)), term, combiner)


def _max_pool(node: Node) -> list[Value]:
    x, axes = node[0], _axes(node, node[0], node.get("kernel_shape"))
    padded = _padded(x, axes, identity_of("max", x.dtype))
    y = _pool(axes, "max", same, padded)
    if not node.wants(1):
        return [y]
    size = prod(x.shape)
    numbers = np.arange(size).reshape(x.shape)

    def place(value: Scalar, number: Scalar, greatest: Scalar) -> Scalar:
        return (value.equals(greatest) | value.differs(value)).select(number, size)

    places = _padded(Value.constant(numbers, "places"), axes, size)
    first = _pool(axes, "min", place, padded, places, own=[y])
    if node.get("storage_order"):
        by_column = numbers.reshape(*x.shape[:2], *x.shape[:1:-1])
        by_column = by_column.transpose(0, 1, *range(x.rank - 1, 1, -1)).reshape(-1)
        first = take(Value.constant(by_column, "places"), first, 0)
    return [y, first]


def _average_pool(node: Node) -> Value:
    x, axes = node[0], _axes(node, node[0], node.get("kernel_shape"))
    overhangs = any(axis.dilation > 1 and axis.widths[1] > axis.after for axis in axes)
    if overhangs and node.get("count_include_pad"):
        # Without dilations, exporters and onnxruntime agree that what overhangs does not count.
        raise ValueError("runtimes disagree on count_include_pad with both ceil_mode and dilations")
    taps = [axis.taps(bool(node.get("count_include_pad"))) for axis in axes]
    counts = reduce(np.multiply.outer, taps).astype(x.dtype)
    divisor = Value.constant(counts if np.ptp(counts) else counts.flat[0], "counts")
    return pointwise(lambda a, n: a / n, _pool(axes, "+", same, _padded(x, axes)), divisor)


def _lp_pool(node: Node) -> Value:
    x, axes, p = node[0], _axes(node, node[0], node.get("kernel_shape")), node.get("p", 2)
    total = _pool(axes, "+", lambda v: abs(v).binary("**", p), _padded(x, axes))
    return pointwise(lambda v: v.binary("**", 1 / p), total)


def _lrn(node: Node) -> Value:
    x, size = node[0], node.get("size")
    alpha, beta, bias = node.get("alpha", 1e-4), node.get("beta", 0.75), node.get("bias", 1)
    padded = pad(x, [(0, 0), _halves(size - 1, "SAME_UPPER"), *[(0, 0)] * (x.rank - 2)])
    at = [0, AffineExpr.dimension(1) + AffineExpr.dimension(x.rank), *range(2, x.rank)]
    squares = nest([(padded, at)], (*x.shape, size), range(x.rank), lambda v: v * v)
    return pointwise(lambda v, s: v / (bias + alpha / size * s).binary("**", beta), x, squares)


OPS: dict[str, Translation] = {
    "AveragePool": _average_pool,
    "Conv": lambda node: _biased(convolve(node, node[0], node[1]), node.optional(2)),
    "ConvTranspose": _conv_transpose,
    "LRN": _lrn,
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
}
