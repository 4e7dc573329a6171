"""Narrow fields that are packed into a wider integer. The first field has the lowest bits."""

import numpy as np

from autosched.frontends.onnx.nests import nest, reshape
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import UINT8, Value


def field_of(byte: Scalar, number: int, bits: int) -> Scalar:
    field = byte.binary(">>", number * bits) if number else byte
    return field & (1 << bits) - 1 if (number + 1) * bits < 8 else field


def unpacked(x: Value, bits: int) -> Value:
    """Give each field of the last axis a byte. A float is cut into the fields of its encoding."""
    if (count := 8 * x.dtype.itemsize // bits) == 1:
        return x

    def field(whole: Scalar) -> Scalar:
        whole = whole.bitcast(np.dtype(f"u{x.dtype.itemsize}"))
        shifted = whole.binary(">>", (whole.counter(x.rank) * bits).to(whole.dtype))
        return (shifted & (1 << bits) - 1).to(UINT8)

    fields = nest([(x, range(x.rank))], (*x.shape, count), range(x.rank + 1), field)
    return reshape(fields, (*x.shape[:-1], x.shape[-1] * count))


def unpacked_constant(x: Value, bits: int, count: int) -> Value:
    """Give each of the first `count` fields of the last axis a byte, as the model is read."""
    if x.data is None:
        raise ValueError(f"its input '{x.name}' must be a constant")
    fields = x.data[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return Value.constant(fields.reshape(*x.shape[:-1], -1)[..., :count], x.name)
