"""onnxruntime's `MatMulNBits`, whose weights stay packed: two of 4 bits to a byte."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from math import ceil, prod

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineExpr

from autosched.frontends.builder.tensors import tensor_value
from autosched.frontends.onnx.checking import count_of
from autosched.frontends.onnx.nests import Read, nest, pointwise, reshape
from autosched.frontends.onnx.packing import field_of, unpacked_constant
from autosched.frontends.onnx.rounded_blocks import filled_up, records_of, total_and_step
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT8, INT32, UINT8, Node, Value
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import build_index
from autosched.ir.dtypes import is_float, wide_dtype
from autosched.passes.generic import build_extract, build_fold

_INT8_LEVEL = 4
"""The `accuracy_level` that asks for activations of 8 bits. At any other they stay as they are."""


def matmul_nbits(node: Node) -> Value:
    _check(node)
    a, bits, block = node[0], node.get("bits", 4), node.get("block_size")
    depth, columns, in_byte = node.get("K"), node.get("N"), 8 // bits
    blocks, wide = ceil(depth / block), wide_dtype(a.dtype)
    packed = _shaped(node[1], "weights", (columns, blocks, block // in_byte))
    scales, zeros = _shaped(node[2], "scales", (columns, blocks)), _zero_points(node, blocks)
    # With float zero points the weights are no integers, and onnxruntime rounds nothing either.
    in_integers = node.get("accuracy_level") == _INT8_LEVEL and not is_float(zeros.dtype)
    product = _integer_product if in_integers and 0 not in a.shape else _float_product
    y = product(a, packed, scales, zeros, bits)
    if bias := node.optional(5):
        return pointwise(lambda total, b: (total + b.to(wide)).to(a.dtype), y, bias)
    return y if wide == a.dtype else pointwise(lambda total: total.to(a.dtype), y)


def _float_product(a: Value, packed: Value, scales: Value, zeros: Value, bits: int) -> Value:
    """The loops are the rows, the columns, the blocks of a column, and the bytes of a block."""
    rows, in_byte, wide = a.shape[:-1], 8 // bits, wide_dtype(a.dtype)
    a = reshape(filled_up(a, packed.shape[-1] * in_byte), (*rows, *packed.shape[1:], in_byte))
    column, group, byte = range(len(rows), len(rows) + 3)
    reads: list[Read] = [(packed, [column, group, byte])]
    reads += [(x, [column, group][: x.rank]) for x in (scales, zeros)]

    def term(weights: Scalar, scale: Scalar, zero: Scalar, *activations: Scalar) -> Scalar:
        def weight(n: int) -> Scalar:
            field = field_of(weights.to(INT32), n, bits)
            if zero.is_float:
                return field.to(wide) - zero.to(wide)
            return (field - zero.to(INT32)).to(wide)

        products = (x.to(wide) * weight(n) for n, x in enumerate(activations))
        return reduce(operator.add, products) * scale.to(wide)

    return nest([*reads, *_partners(a)], (*rows, *packed.shape), range(group), term)


def _integer_product(a: Value, packed: Value, scales: Value, zeros: Value, bits: int) -> Value:
    """Each block's products are summed in `i32`, and only its sum is scaled as a float.

    That sum is a loop in the body of the nest, so no array holds the sums of all blocks.
    The zero point is taken off that sum, so that each weight is a small, unsigned factor.
    """
    rows, in_byte, wide = a.shape[:-1], 8 // bits, wide_dtype(a.dtype)
    *outer, column, group = range(len(rows) + 2)
    size = packed.shape[-1] * in_byte
    records, weights = tensor_value(records_of(a, size).tensor), tensor_value(packed.tensor)
    if zeros.number is not None:  # A multiply by a constant of its own width is a shift.
        zeros = Value.constant(np.int32(zeros.number))

    def scaled(scale: Scalar, zero: Scalar) -> Scalar:
        counters = [scale.builder.insert(IndexOp(loop)).result for loop in range(group + 1)]
        record = partial(_byte, records, [counters[loop] for loop in (*outer, group)])

        def add_byte(builder: Builder, carried: Sequence[SSAValue]) -> SSAValue:
            byte, total = Var.below(carried[0], packed.shape[-1]).expr, carried[1]
            fields = _byte(weights, counters[column:], builder, byte)
            products = (
                record(builder, byte * in_byte + n).bitcast(INT8).to(INT32)
                * field_of(fields, n, bits).to(INT32)
                for n in range(in_byte)
            )
            return (Scalar(builder, total, INT32) + reduce(operator.add, products)).value

        start = Scalar.constant(builder := scale.builder, 0, INT32)
        dot = Scalar(builder, build_fold(builder, packed.shape[-1], start.value, add_byte), INT32)
        total, step = total_and_step(lambda n: record(builder, Expr.of(n)), size, wide)
        return (dot - total * zero.to(INT32)).to(wide) * (step * scale.to(wide))

    reads: list[Read] = [(x, [column, group][: x.rank]) for x in (scales, zeros)]
    return nest(reads, (*rows, *packed.shape[:-1]), range(group), scaled)


def _byte(array: SSAValue, row: Sequence[SSAValue], builder: Builder, at: Expr) -> Scalar:
    return Scalar(builder, build_extract(builder, array, [*row, build_index(builder, at)]), UINT8)


def _partners(a: Value) -> list[Read]:
    """Return the read of the activation that goes with each field of a byte of weights."""
    *outer, _, group, byte = range(a.rank)
    return [(a, [*outer, group, byte, AffineExpr.constant(n)]) for n in range(a.shape[-1])]


def _check(node: Node) -> None:
    for name in ("K", "N", "block_size"):
        count_of(node, name)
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
    packed = _shaped(given, "zero points", (columns, ceil(blocks * bits / 8)))
    return unpacked_constant(packed, bits, blocks)
