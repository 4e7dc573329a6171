"""onnxruntime's `MatMulNBits`, whose weights stay packed: two of 4 bits to a byte."""

import operator
from functools import reduce
from math import ceil, prod

import numpy as np
from xdsl.ir.affine import AffineExpr

from autosched.frontends.onnx.nests import Read, nest, pad, pointwise, reshape
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT32, Node, Value
from autosched.ir.dtypes import is_float, wide_dtype

_ATTRIBUTES = ("K", "N", "bits", "block_size", "accuracy_level")
"""The last only allows a runtime to be less precise."""


def matmul_nbits(node: Node) -> Value:
    """The loops are the rows, the columns, the blocks of a column, and the bytes of a block."""
    _check(node)
    a, bits, block = node[0], node.get("bits", 4), node.get("block_size")
    depth, columns, in_byte = node.get("K"), node.get("N"), 8 // bits
    blocks, rows, wide = ceil(depth / block), a.shape[:-1], wide_dtype(a.dtype)
    packed = _shaped(node[1], "weights", (columns, blocks, block // in_byte))
    scales, zeros = _shaped(node[2], "scales", (columns, blocks)), _zero_points(node, blocks)
    a = pad(a, [(0, 0)] * len(rows) + [(0, blocks * block - depth)])
    a = reshape(a, (*rows, *packed.shape[1:], in_byte))
    *outer, column, group, byte = range(len(rows) + 3)
    reads: list[Read] = [(packed, [column, group, byte])]
    reads += [(x, [column, group][: x.rank]) for x in (scales, zeros)]
    reads += [(a, [*outer, group, byte, AffineExpr.constant(n)]) for n in range(in_byte)]

    def term(weights: Scalar, scale: Scalar, zero: Scalar, *activations: Scalar) -> Scalar:
        def weight(n: int) -> Scalar:
            field = weights.to(INT32).binary(">>", n * bits) if n else weights.to(INT32)
            field = field & (1 << bits) - 1 if n < in_byte - 1 else field
            if zero.is_float:
                return field.to(wide) - zero.to(wide)
            return (field - zero.to(INT32)).to(wide)

        products = (x.to(wide) * weight(n) for n, x in enumerate(activations))
        return reduce(operator.add, products) * scale.to(wide)

    y = nest(reads, (*rows, *packed.shape), range(group), term)
    if bias := node.optional(5):
        return pointwise(lambda total, b: (total + b.to(wide)).to(a.dtype), y, bias)
    return y if wide == a.dtype else pointwise(lambda total: total.to(a.dtype), y)


def _check(node: Node) -> None:
    for name in (name for name in node.attributes if name not in _ATTRIBUTES):
        raise ValueError(f"the attribute '{name}' is not supported")
    for name in ("K", "N", "block_size"):
        if not isinstance(node.get(name), int) or node.get(name) < 1:
            raise ValueError(f"its attribute '{name}' must be a whole number from 1")
    if (bits := node.get("bits", 4)) not in (2, 4, 8) or node.get("block_size") * bits % 8:
        raise ValueError(
            f"weights of {bits} bits in blocks of {node.get('block_size')} are not supported"
        )
    if node.optional(4):
        raise ValueError("g_idx is not supported")
    if not is_float(node[0].dtype) or node[0].shape[-1:] != (node.get("K"),):
        raise ValueError(f"its input must be floats whose last axis is K, {node.get('K')}")
    if node[1].dtype != np.uint8:
        raise ValueError(f"its weights must be uint8, not {node[1].dtype}")


def _shaped(x: Value, what: str, shape: tuple[int, ...]) -> Value:
    if prod(x.shape) != prod(shape):
        raise ValueError(f"its {what} have the shape {list(x.shape)}, and need {list(shape)}")
    return reshape(x, shape)


def _zero_points(node: Node, blocks: int) -> Value:
    """Packed ones get a byte each."""
    bits, columns, given = node.get("bits", 4), node.get("N"), node.optional(3)
    if given is None:
        return Value.constant(np.uint8(1 << bits - 1))
    if is_float(given.dtype):
        return _shaped(given, "zero points", (columns, blocks))
    packed = _shaped(given, "zero points", (columns, ceil(blocks * bits / 8))).data
    if packed is None:
        raise ValueError(f"its input '{given.name}' must be a constant")
    fields = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return Value.constant(fields.reshape(columns, -1)[:, :blocks], given.name)
