"""Keeping narrow weights narrow: the nodes that would widen them are left to their consumers."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.model import dtype_for
from autosched.frontends.onnx.nests import broadcast_shape
from autosched.frontends.onnx.quantization import dequantized_dtype, dequantizing, zero_point
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import ELEMENT_OF_DTYPE, Encoding, Node, Value
from autosched.ir.dtypes import Array, is_float

_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_NIBBLES = {"int4": np.int8, "uint4": np.uint8}
MOVES = ("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Shape", "Size")
"""The ops whose translations take an encoded constant as it is."""


def encoded(node: Node, fold: Callable[[], Array]) -> Value | None:
    """Return the result of a constant node as a formula of narrow integers, if it is one.

    `fold` computes its elements, for a consumer that needs them after all.
    """
    if node.op in _ARITHMETIC and node.opset >= 7:
        return _arithmetic(node, fold)
    if node.op == "Cast":
        return _cast(node, fold)
    return _dequantized(node, fold) if node.op == "DequantizeLinear" else None


def _integers(x: Value) -> Value | None:
    """Return a matrix of integers of up to 16 bits, with a byte for each that has fewer than 8."""
    if x.data is None or x.rank < 2 or 0 in x.shape or x.number is not None:
        return None
    x = in_bytes(x)
    return x if x.dtype.kind in "iu" and x.dtype.itemsize <= 2 else None


def in_bytes(x: Value) -> Value:
    dtype = _NIBBLES.get(x.dtype.name)
    return x if dtype is None or x.data is None else Value.constant(x.data.astype(dtype), x.name)


def _cast(node: Node, fold: Callable[[], Array]) -> Value | None:
    x, dtype = node[0], dtype_for(node.get("to"))
    if dtype not in ELEMENT_OF_DTYPE or not (is_float(dtype) or dtype.kind == "i"):
        return None
    if x.is_encoded and (inner := x.encoding):
        encoding = Encoding(inner.parts, lambda *parts: inner.term(*parts).to(dtype), fold)
    elif (stored := _integers(x)) and dtype.itemsize > stored.dtype.itemsize:
        encoding = Encoding((stored,), lambda part: part.to(dtype), fold)
    else:
        return None
    return Value(dtype, x.shape, name=x.name, encoding=encoding)


def _dequantized(node: Node, fold: Callable[[], Array]) -> Value | None:
    x, dtype = _integers(node[0]), dequantized_dtype(node)
    if x is None or dtype not in ELEMENT_OF_DTYPE or node[1].dtype not in ELEMENT_OF_DTYPE:
        return None
    parameters: list[Value] = []
    for given in (node[1], in_bytes(zero_point(node, 2, x.dtype))):
        data, block = given.elements(), node.get("block_size")
        if data.size == 1:
            data = data.reshape(())
        elif block:
            axis = axis_of(node.get("axis", 1), x.rank)
            if x.shape[axis] % block or data.shape[axis] * block != x.shape[axis]:
                return None
        else:
            axis = axis_of(node.get("axis", 1), x.rank)
            data = data.reshape([x.shape[axis] if n == axis else 1 for n in range(x.rank)])
        parameters.append(Value.constant(data, given.name))
    term = dequantizing(dtype, parameters[1])
    encoding = Encoding((x, *parameters), term, fold, is_quantized=True)
    return Value(dtype, x.shape, name=x.name, encoding=encoding)


def _arithmetic(node: Node, fold: Callable[[], Array]) -> Value | None:
    """A scale or a zero point joins the formula, if it is smaller than the weights."""
    is_first = node[0].is_encoded
    x, other = node.operands if is_first else node.operands[::-1]
    inner = x.encoding
    if not (x.is_encoded and inner and other.dtype == x.dtype):
        return None
    if broadcast_shape(x.shape, other.shape) != x.shape or prod(other.shape) == prod(x.shape):
        return None
    data = other.elements().reshape((1,) * (x.rank - other.rank) + other.shape)

    def term(*parts: Scalar) -> Scalar:
        weight, parameter = inner.term(*parts[:-1]), parts[-1]
        left, right = (weight, parameter) if is_first else (parameter, weight)
        return left.binary(_ARITHMETIC[node.op], right)

    parts = (*inner.parts, Value.constant(data, other.name))
    return replace(x, encoding=Encoding(parts, term, fold))
