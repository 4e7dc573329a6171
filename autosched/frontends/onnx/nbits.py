"""onnxruntime's `MatMulNBits`, whose weights stay packed: two of 4 bits to a byte."""

import operator
from functools import reduce
from math import ceil, prod

import numpy as np
from xdsl.ir.affine import AffineExpr

from autosched.frontends.onnx.nests import Read, aligned, nest, pad, pointwise, reshape
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT32, Node, Value
from autosched.ir.dtypes import is_float, wide_dtype

_ATTRIBUTES = ("K", "N", "bits", "block_size", "accuracy_level")
_INT8_LEVEL = 4
"""The `accuracy_level` that asks for activations of 8 bits. At any other they stay as they are."""
_INT8 = np.dtype(np.int8)


def matmul_nbits(node: Node) -> Value:
    """The activations take the shape of a column of weights: blocks, bytes, and their fields."""
    _check(node)
    a, bits, block = node[0], node.get("bits", 4), node.get("block_size")
    depth, columns, in_byte = node.get("K"), node.get("N"), 8 // bits
    blocks, rows, wide = ceil(depth / block), a.shape[:-1], wide_dtype(a.dtype)
    packed = _shaped(node[1], "weights", (columns, blocks, block // in_byte))
    scales, zeros = _shaped(node[2], "scales", (columns, blocks)), _zero_points(node, blocks)
    a = pad(a, [(0, 0)] * len(rows) + [(0, blocks * block - depth)])
    a = reshape(a, (*rows, *packed.shape[1:], in_byte))
    # With float zero points the weights are no integers, and onnxruntime rounds nothing either.
    in_integers = node.get("accuracy_level") == _INT8_LEVEL and not is_float(zeros.dtype)
    y = (_integer_product if in_integers else _float_product)(a, packed, scales, zeros)
    if bias := node.optional(5):
        return pointwise(lambda total, b: (total + b.to(wide)).to(a.dtype), y, bias)
    return y if wide == a.dtype else pointwise(lambda total: total.to(a.dtype), y)


def _float_product(a: Value, packed: Value, scales: Value, zeros: Value) -> Value:
    """The loops are the rows, the columns, the blocks of a column, and the bytes of a block."""
    rows, in_byte, wide = a.shape[:-3], a.shape[-1], wide_dtype(a.dtype)
    column, group, byte = range(len(rows), len(rows) + 3)
    reads: list[Read] = [(packed, [column, group, byte])]
    reads += [(x, [column, group][: x.rank]) for x in (scales, zeros)]

    def term(weights: Scalar, scale: Scalar, zero: Scalar, *activations: Scalar) -> Scalar:
        def weight(n: int) -> Scalar:
            field = _field(weights.to(INT32), n, in_byte)
            if zero.is_float:
                return field.to(wide) - zero.to(wide)
            return (field - zero.to(INT32)).to(wide)

        products = (x.to(wide) * weight(n) for n, x in enumerate(activations))
        return reduce(operator.add, products) * scale.to(wide)

    return nest([*reads, *_partners(a)], (*rows, *packed.shape), range(group), term)


def _integer_product(a: Value, packed: Value, scales: Value, zeros: Value) -> Value:
    """Each block's products are summed in `i32`, and only its sum is scaled as a float.

    The zero point is taken off that sum, so that each weight is a small, unsigned factor.
    """
    rows, in_byte, wide = a.shape[:-3], a.shape[-1], wide_dtype(a.dtype)
    *outer, column, group, byte = range(len(rows) + 3)
    rounded, steps = _in_eight_bits(a)
    totals = nest([aligned(rounded, a.rank)], a.shape, range(steps.rank), lambda x: x.to(INT32))

    def term(weights: Scalar, *activations: Scalar) -> Scalar:
        fields = (_field(weights, n, in_byte).to(INT32) for n in range(in_byte))
        return reduce(operator.add, map(operator.mul, (x.to(INT32) for x in activations), fields))

    def scaled(dot: Scalar, total: Scalar, step: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
        return (dot - total * zero.to(INT32)).to(wide) * (step * scale.to(wide))

    reads: list[Read] = [(packed, [column, group, byte]), *_partners(rounded)]
    dots = nest(reads, (*rows, *packed.shape), range(byte), term)
    reads = [aligned(dots, dots.rank), (totals, [*outer, group]), (steps, [*outer, group])]
    reads += [(x, [column, group][: x.rank]) for x in (scales, zeros)]
    return nest(reads, dots.shape, range(group), scaled)


def _in_eight_bits(a: Value) -> tuple[Value, Value]:
    """Scale each block to at most 127. Returns its integers, and the step between two of them."""
    wide, blocks = wide_dtype(a.dtype), range(a.rank - 2)
    largest = nest([aligned(a, a.rank)], a.shape, blocks, lambda x: abs(x.to(wide)), "max")

    def rounded(x: Scalar, size: Scalar) -> Scalar:
        return (x.to(wide) * size.differs(0).select(127 / size, 0)).call("RoundEven").to(_INT8)

    return pointwise(rounded, a, (largest, blocks)), pointwise(lambda size: size / 127, largest)


def _partners(a: Value) -> list[Read]:
    """Return the read of the activation that goes with each field of a byte of weights."""
    *outer, _, group, byte = range(a.rank)
    return [(a, [*outer, group, byte, AffineExpr.constant(n)]) for n in range(a.shape[-1])]


def _field(byte: Scalar, number: int, count: int) -> Scalar:
    """Return one of the `count` weights in a byte. The first has the lowest bits."""
    bits = 8 // count
    field = byte.binary(">>", number * bits) if number else byte
    return field & (1 << bits) - 1 if number < count - 1 else field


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
