"""The ops between floats and narrow integers, and the products of those integers."""

from math import prod

import numpy as np

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.contractions import centred, centred_product, matmul
from autosched.frontends.onnx.model import dtype_for
from autosched.frontends.onnx.nests import Read, Term, nest, pointwise, reduce, reshape, same, take
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import (
    FLOAT,
    INT32,
    UINT8,
    DType,
    Encoding,
    Node,
    Translation,
    Value,
    element_for,
)
from autosched.frontends.onnx.windows import convolve
from autosched.ir.dtypes import wide_dtype


def single(x: Value) -> Value:
    return reshape(x, ()) if prod(x.shape) == 1 else x


def _along(parameter: Value, axis: int) -> Read:
    """One number for the whole tensor, or one for each index of an axis."""
    return single(parameter), [axis] if prod(parameter.shape) > 1 else []


def _parameter(node: Node, parameter: Value) -> Read:
    x = node[0]
    if prod(parameter.shape) == 1:
        return single(parameter), []
    axis = axis_of(node.get("axis", 1), x.rank)
    if block := node.get("block_size"):
        blocks = Value.constant(np.arange(x.shape[axis]) // block, "blocks")
        return take(parameter, blocks, axis), range(x.rank)
    return parameter, [axis]


def zero_point(node: Node, position: int, dtype: DType) -> Value:
    """One that is the same everywhere is a number."""
    zero = node.optional(position) or Value.constant(np.zeros((), dtype))
    uniform = zero.data is not None and (zero.data == zero.data.flat[0]).all()
    return Value.constant(zero.data.flat[0]) if uniform and zero.data is not None else single(zero)


def saturated(x: Scalar, zero: Scalar) -> Scalar:
    x, limits = x.to(wide_dtype(x.dtype)), np.iinfo(zero.dtype)
    return (x.call("RoundEven") + zero.to(x.dtype)).clip(limits.min, limits.max).to(zero.dtype)


def _quantize(node: Node) -> Value:
    dtype = dtype_for(node.get("output_dtype")) if node.get("output_dtype") else UINT8
    element_for(dtype)
    if node.get("output_dtype") and (zero := node.optional(2)) and zero.dtype != dtype:
        raise ValueError(f"its output_dtype is {dtype}, but its zero point is {zero.dtype}")
    precision = dtype_for(node.get("precision")) if node.get("precision") else node[1].dtype
    return pointwise(
        lambda x, scale, zero: saturated(x.to(precision) / scale.to(precision), zero),
        node[0],
        _parameter(node, node[1]),
        _parameter(node, zero_point(node, 2, dtype)),
    )


def dequantized_dtype(node: Node) -> DType:
    return dtype_for(node.get("output_dtype")) if node.get("output_dtype") else node[1].dtype


def dequantizing(dtype: DType, zeros: Value) -> Term:
    wide = wide_dtype(dtype)
    return lambda x, scale, zero: (centred(x, zero, zeros).to(wide) * scale.to(wide)).to(dtype)


def _dequantize(node: Node) -> Value:
    """The result remembers its integers, which a product with quantized weights reads instead."""
    zeros = zero_point(node, 2, node[0].dtype)
    term = dequantizing(dequantized_dtype(node), zeros)
    scale, zero = _parameter(node, node[1]), _parameter(node, zeros)
    y = pointwise(term, node[0], scale, zero)
    if not (scale[0].rank or zero[0].rank):
        y.encoding = Encoding((node[0], scale[0], zero[0]), term, is_quantized=True)
    return y


def _dynamic_quantize(node: Node) -> list[Value]:
    def step(low: Scalar, high: Scalar) -> Scalar:
        width = high.max(0) - low.min(0)
        return width.differs(0).select(width / 255, 1)

    x = node[0]
    low, high = (reduce(combiner, range(x.rank), same, x)[0] for combiner in ("min", "max"))
    scale = pointwise(step, low, high)
    zero = pointwise(
        lambda a, s: (-a.min(0) / s).clip(0, 255).call("RoundEven").to(UINT8), low, scale
    )
    return [pointwise(lambda v, s, z: saturated(v / s, z), x, scale, zero), scale, zero]


def _integer_matmul(node: Node, a: Value, b: Value, positions: tuple[int, int]) -> Value:
    zeros = [zero_point(node, position, a.dtype) for position in positions]
    return matmul(a, b, centred_product(*zeros), zeros)


def _less_zero_point(x: Value, zeros: Value, axis: int) -> Value:
    if x.data is not None and zeros.data is not None:
        zero = zeros.data.reshape(-1, *[1] * (x.rank - axis - 1))
        data = x.data
        encoding = Encoding(
            (x, Value.constant(zero.reshape((1,) * axis + zero.shape))),
            lambda v, z: centred(v, z, zeros),
            lambda: data.astype(INT32) - zero,
        )
        lazy = Value(INT32, x.shape, name=x.name, encoding=encoding)
        is_weight = axis == 0
        return lazy if is_weight else Value.constant(lazy.elements(), x.name)
    reads = [(x, range(x.rank)), _along(zeros, axis)]
    return nest(reads, x.shape, range(x.rank), lambda v, zero: centred(v, zero, zeros))


def _integer_conv(node: Node, x: Value, w: Value, positions: tuple[int, int]) -> Value:
    """The zero points go first, since the padding stands for a real zero."""
    p, q = (zero_point(node, position, x.dtype) for position in positions)
    return convolve(node, _less_zero_point(x, p, 1), _less_zero_point(w, q, 0))


def _requantized(total: Scalar, a: Scalar, b: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
    return saturated(total.to(FLOAT) * (a.to(FLOAT) * b.to(FLOAT) / scale.to(FLOAT)), zero)


def _qlinear_matmul(node: Node) -> Value:
    total = _integer_matmul(node, node[0], node[3], (2, 5))
    rows, *others = (single(node[position]) for position in (1, 4, 6, 7))
    rows = reshape(rows, (*rows.shape, 1)) if rows.rank == 1 else rows
    return pointwise(_requantized, total, rows, *others)


def _qlinear_conv(node: Node) -> Value:
    total, bias = _integer_conv(node, node[0], node[3], (2, 5)), zero_point(node, 8, INT32)
    others = (_along(x, 1) for x in (bias, node[1], node[4], node[6], node[7]))
    return pointwise(lambda t, b, *rest: _requantized(t + b, *rest), total, *others)


OPS: dict[str, Translation] = {
    "ConvInteger": lambda node: _integer_conv(node, node[0], node[1], (2, 3)),
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "MatMulInteger": lambda node: _integer_matmul(node, node[0], node[1], (2, 3)),
    "QLinearConv": _qlinear_conv,
    "QLinearMatMul": _qlinear_matmul,
    "QuantizeLinear": _quantize,
}
