"""`GatherBlockQuantized`: a lookup in a quantized table, which decodes only the rows it finds."""

from math import ceil

import numpy as np
from xdsl.ir.affine import AffineExpr

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.checking import check_shape, count_of
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nests import Read, checked_indices, pointwise, take
from autosched.frontends.onnx.packing import unpacked, unpacked_constant
from autosched.frontends.onnx.quantization import dequantizing
from autosched.frontends.onnx.values import Node, Value
from autosched.frontends.onnx.weights import in_bytes


def _gather_block_quantized(node: Node) -> Value:
    table, scales, block = in_bytes(node[0]), node[2], count_of(node, "block_size", 128)
    bits = _bits(node)
    shape = (*table.shape[:-1], table.shape[-1] * 8 // bits)
    axis = axis_of(node.get("gather_axis", 0), table.rank)
    blocked = axis_of(node.get("quantize_axis", 1), table.rank)
    if bits < 8 and not axis < blocked == table.rank - 1:
        raise ValueError(
            "packed data must be quantized along its last axis, and gathered on another"
        )
    check_shape(
        scales, "scales", *shape[:blocked], ceil(shape[blocked] / block), *shape[blocked + 1 :]
    )
    keys, zeros = checked_indices(node[1], shape[axis]), _zero_points(node, bits)
    rows = unpacked(take(table, keys, axis), bits)
    loops: list[int | AffineExpr] = list(range(rows.rank))
    if blocked == axis:
        keys = pointwise(lambda key: (key < 0).select(key + shape[axis], key) / block, keys)
    else:
        loop = blocked if blocked < axis else blocked + keys.rank - 1
        loops[loop] = AffineExpr.dimension(loop) // block
    parameters: list[Read] = [
        (take(x, keys, axis), loops) if x.rank else (x, []) for x in (scales, zeros)
    ]
    return pointwise(dequantizing(scales.dtype, zeros), rows, *parameters)


def _bits(node: Node) -> int:
    """Return the bits that an element takes in our table. One of int4 has a byte to itself."""
    dtype, bits = node[0].dtype, node.get("bits", 4)
    if bits not in {"uint8": (2, 4, 8), "int4": (4,), "uint4": (4,)}.get(dtype.name, ()):
        raise ValueError(f"data of {dtype} with {bits} bits is not supported")
    return bits if dtype == np.uint8 else 8


def _zero_points(node: Node, bits: int) -> Value:
    given, shape = node.optional(3), node[2].shape
    if given is None:
        return Value.constant(np.uint8(1 << bits - 1 if node[0].dtype == np.uint8 else 0))
    check_shape(given, "zero_points", *shape[:-1], ceil(shape[-1] * bits / 8))
    return in_bytes(given) if bits == 8 else unpacked_constant(given, bits, shape[-1])


OPS = {
    "GatherBlockQuantized": ContribOp(
        _gather_block_quantized,
        4,
        ("bits", "block_size", "gather_axis", "quantize_axis"),
        reads_nibbles=True,
    )
}
