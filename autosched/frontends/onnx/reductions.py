"""Reductions, and the softmaxes and normalizations that are made of them."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from autosched.frontends.builder.scans import prefix_sums
from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.model import dtype_for
from autosched.frontends.onnx.nests import (
    Read,
    Term,
    aligned,
    axes_of,
    nest,
    pointwise,
    reduce,
    reshape,
    same,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import DOUBLE, FLOAT, Node, Translation, Value

Reducer = Callable[[Value, Sequence[int]], Value]


def _with_units(y: Value, x: Value, axes: Sequence[int]) -> Value:
    return reshape(y, [1 if axis in axes else size for axis, size in enumerate(x.shape)])


def _count(x: Value, axes: Sequence[int]) -> int:
    return prod(x.shape[axis] for axis in axes)


def _fold(combiner: str, term: Term = same, then: Term | None = None) -> Reducer:
    def fold(x: Value, axes: Sequence[int]) -> Value:
        y, _ = reduce(combiner, axes, term, x)
        return y if then is None else pointwise(then, y)

    return fold


def _real(x: Scalar) -> Scalar:
    return x if x.is_float else x.to(DOUBLE)


def _mean(x: Value, axes: Sequence[int]) -> Value:
    return _fold("+", then=lambda total: total / _count(x, axes))(x, axes)


def _log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    def finite(top: Scalar) -> Scalar:
        return (abs(_real(top)) < np.inf).select(_real(top), 0)

    top = reduce("max", axes, same, x)
    total, _ = reduce("+", axes, lambda v, m: (_real(v) - finite(m)).call("Exp"), x, top)
    return pointwise(lambda s, m: (s.call("Log") + finite(m)).to(x.dtype), total, top[0])


def _reducing(reduction: Reducer) -> Translation:
    def translate(node: Node) -> Value:
        x = node[0]
        axes = axes_of(node.static(1, "axes", ()), x.rank)
        if not axes and not node.get("noop_with_empty_axes"):
            axes = range(x.rank)
        y = reduction(x, axes)
        return _with_units(y, x, axes) if node.get("keepdims", 1) else y

    return translate


def _global(reduction: Reducer) -> Translation:
    def translate(node: Node) -> Value:
        axes = range(2, node[0].rank)
        return _with_units(reduction(node[0], axes), node[0], axes)

    return translate


def _position(x: Value, axis: int, combiner: str, last: bool = False) -> Read:
    def place(value: Scalar, best: Scalar) -> Scalar:
        found = value.equals(best) | value.differs(value) if value.is_float else value.equals(best)
        return found.select(value.counter(axis), 0 if last else x.shape[axis] - 1)

    return reduce("max" if last else "min", [axis], place, x, reduce(combiner, [axis], same, x))


def _arg(combiner: str) -> Translation:
    def translate(node: Node) -> Value:
        x, axis = node[0], axis_of(node.get("axis", 0), node[0].rank)
        y, _ = _position(x, axis, combiner, bool(node.get("select_last_index")))
        return _with_units(y, x, [axis]) if node.get("keepdims", 1) else y

    return translate


def _softmax(node: Node) -> Value:
    """Before opset 13, it ran over all axes from `axis` on."""
    x, old = node[0], node.opset < 13
    axis = axis_of(node.get("axis", 1 if old else -1), x.rank)
    axes = range(axis, x.rank) if old else [axis]
    if node.op == "Hardmax":
        flat = reshape(x, (*x.shape[:axis], _count(x, axes))) if old else x
        best = _position(flat, axis, "max")
        y = nest(
            [best], flat.shape, range(flat.rank), lambda n: n.equals(n.counter(axis)).to(x.dtype)
        )
        return reshape(y, x.shape)
    top = reduce("max", axes, same, x)
    if node.op == "LogSoftmax":
        # Summed with the 1 of the greatest element, the others could vanish.
        ties = reduce("+", axes, lambda v, m: v.equals(m).to(x.dtype), x, top)
        rest = reduce("+", axes, lambda v, m: v.differs(m).select((v - m).call("Exp"), 0), x, top)
        return pointwise(lambda v, m, n, s: v - m - (n - 1 + s).call("Log1p"), x, top, ties, rest)
    total = reduce("+", axes, lambda v, m: (v - m).call("Exp"), x, top)
    return pointwise(lambda v, m, s: (v - m).call("Exp") / s, x, top, total)


def _cumsum(node: Node) -> Value:
    x, options = node[0], (bool(node.get("exclusive")), bool(node.get("reverse")))
    return Value.of(prefix_sums(x.tensor, axis_of(node.static(1)[0], x.rank), *options), x.dtype)


def _normalized(
    node: Node, x: Value, axes: Sequence[int], scale: Read, bias: Read | None
) -> tuple[Value, Value, Value]:
    """The result, the sums, and the sums of squared deviations."""
    count, epsilon = _count(x, axes), node.get("epsilon", 1e-5)

    def square(value: Scalar, total: Scalar) -> Scalar:
        deviation = value - total / count
        return deviation * deviation

    def result(v: Scalar, total: Scalar, squares: Scalar, s: Scalar, *b: Scalar) -> Scalar:
        y = (v - total / count) / (squares / count + epsilon).call("Sqrt") * s
        return y + b[0] if b else y

    total = reduce("+", axes, same, x)
    squares = reduce("+", axes, square, x, total)
    y = pointwise(result, x, total, squares, scale, *[bias] if bias else [])
    return y, total[0], squares[0]


def _trailing(node: Node) -> range:
    return range(axis_of(node.get("axis", -1), node[0].rank), node[0].rank)


def _layer_norm(node: Node) -> list[Value]:
    x, axes, bias = node[0], _trailing(node), node.optional(2)
    count, epsilon = _count(x, axes), node.get("epsilon", 1e-5)
    y, total, squares = _normalized(
        node, x, axes, aligned(node[1], x.rank), bias and aligned(bias, x.rank)
    )
    if not (node.wants(1) or node.wants(2)):
        return [y]
    stash = dtype_for(node.get("stash_type")) if node.get("stash_type") else FLOAT
    mean = pointwise(lambda s: (s / count).to(stash), total)
    inverse = pointwise(lambda s: (s / count + epsilon).call("Rsqrt").to(stash), squares)
    return [y, _with_units(mean, x, axes), _with_units(inverse, x, axes)]


def _rms_norm(node: Node) -> Value:
    x, axes, epsilon = node[0], _trailing(node), node.get("epsilon", 1e-5)

    def result(value: Scalar, squares: Scalar, scale: Scalar) -> Scalar:
        return (value / (squares / _count(x, axes) + epsilon).call("Sqrt")).to(scale.dtype) * scale

    return pointwise(result, x, reduce("+", axes, lambda v: v * v, x), node[1])


def _instance_norm(node: Node) -> Value:
    return _normalized(node, node[0], range(2, node[0].rank), (node[1], [1]), (node[2], [1]))[0]


def _group_norm(node: Node) -> Value:
    x, groups = node[0], node.get("num_groups")
    grouped = reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    scale, bias = ((reshape(node[n], (groups, node[n].shape[0] // groups)), [1, 2]) for n in (1, 2))
    return reshape(_normalized(node, grouped, range(2, grouped.rank), scale, bias)[0], x.shape)


def _batch_norm(node: Node) -> Value:
    if node.get("training_mode") or any(node.outputs[1:]):
        raise ValueError("training mode is not supported")
    x, epsilon = node[0], node.get("epsilon", 1e-5)

    def result(value: Scalar, *given: Scalar) -> Scalar:
        scale, bias, mean, variance = (parameter.to(x.dtype) for parameter in given)
        return (value - mean) * (scale / (variance + epsilon).call("Sqrt")) + bias

    first = min(1, x.rank - 1)
    return pointwise(result, x, *((p, range(first, first + p.rank)) for p in node.operands[1:]))


def _lp_norm(node: Node) -> Value:
    x, p = node[0], node.get("p", 2)
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, not {p}")
    total = reduce(
        "+",
        axes_of([node.get("axis", -1)], x.rank),
        Scalar.__abs__ if p == 1 else lambda v: v * v,
        x,
    )
    return pointwise(
        lambda v, s: s.differs(0).select(v / (s if p == 1 else s.call("Sqrt")), 0), x, total
    )


def _of_real(function: str) -> Term:
    return lambda x: _real(x).call(function).to(x.dtype)


OPS: dict[str, Translation] = {
    "ArgMax": _arg("max"),
    "ArgMin": _arg("min"),
    "BatchNormalization": _batch_norm,
    "CumSum": _cumsum,
    "GlobalAveragePool": _global(_mean),
    "GlobalMaxPool": _global(_fold("max")),
    "GroupNormalization": _group_norm,
    "Hardmax": _softmax,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _softmax,
    "LpNormalization": _lp_norm,
    "RMSNormalization": _rms_norm,
    "ReduceL1": _reducing(_fold("+", Scalar.__abs__)),
    "ReduceL2": _reducing(_fold("+", lambda x: x * x, _of_real("Sqrt"))),
    "ReduceLogSum": _reducing(_fold("+", then=_of_real("Log"))),
    "ReduceLogSumExp": _reducing(_log_sum_exp),
    "ReduceMax": _reducing(_fold("max")),
    "ReduceMean": _reducing(_mean),
    "ReduceMin": _reducing(_fold("min")),
    "ReduceProd": _reducing(_fold("*")),
    "ReduceSum": _reducing(_fold("+")),
    "ReduceSumSquare": _reducing(_fold("+", lambda x: x * x)),
    "Softmax": _softmax,
}
