"""Dense constants, to and from numpy arrays and the ways that MLIR files hold them."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import I64, BytesAttr, DenseArrayBase, DenseIntOrFPElementsAttr, i32, i64
from xdsl.ir import Attribute

from autosched.ir.dtypes import Array, Shape, dtype_of, element_of, is_float, rounded, shape_of


@lru_cache(maxsize=4096)
def i64_array(values: Shape) -> DenseArrayBase[I64]:
    """Cached, because xDSL verifies each attribute that it builds."""
    return DenseArrayBase.from_list(i64, values)


@lru_cache(maxsize=256)
def segment_sizes(*sizes: int) -> Mapping[str, Attribute]:
    """The property that `Operation.create` needs for several variadic operands.

    `create` takes a third of the time of an op's constructor, which works this out each time.
    """
    return {"operandSegmentSizes": DenseArrayBase.from_list(i32, sizes)}


def dense(array: Array, type: Attribute) -> DenseIntOrFPElementsAttr:
    stored = -array.astype(np.int8) if array.dtype.kind == "b" else array
    return DenseIntOrFPElementsAttr(cast(Any, type), BytesAttr(stored.tobytes()))


def array_of(data: DenseIntOrFPElementsAttr) -> Array:
    dtype = dtype_of(data.type)
    flat = np.frombuffer(data.data.data, np.int8 if dtype.kind == "b" else dtype)
    return flat.astype(dtype, copy=False).reshape(shape_of(data.type))


def splat_of(data: DenseIntOrFPElementsAttr) -> Array | None:
    """Return the one number that all elements hold. Unlike xDSL, this tells -0 from +0."""
    flat = array_of(data).reshape(-1)
    bits = flat.view(f"u{flat.itemsize}")
    return flat[:1].reshape(()) if flat.size and (bits == bits[0]).all() else None


def from_hex(digits: str, type: Attribute) -> Array:
    """Decode the data of `dense<"0x…">`, or raise ValueError.

    One element may stand for all, and those of `i1` may be packed into bytes.
    """
    shape, dtype = shape_of(type), dtype_of(type)
    try:
        content = np.frombuffer(bytes.fromhex(digits), np.uint8)
    except ValueError:
        raise ValueError("the constant's data is not hexadecimal") from None
    count = prod(shape)
    if dtype.kind == "b" and content.size == -(-count // 8):
        return np.unpackbits(content, count=count, bitorder="little").astype(dtype).reshape(shape)
    if content.size not in (dtype.itemsize, count * dtype.itemsize):
        raise ValueError(f"{type} takes {count * dtype.itemsize} bytes, not {content.size}")
    flat = content.astype(dtype) if dtype.kind == "b" else content.view(dtype)
    return np.broadcast_to(flat, count).reshape(shape)


def from_literal(number: float, is_hex: bool, element: Attribute) -> Array:
    """Decode the one number of a splat, or raise ValueError. A float in hex is its bits."""
    dtype = dtype_of(element)
    if not is_float(dtype):
        return from_numbers(np.array(number), element)
    if not is_hex:
        return from_numbers(np.array(float(number)), element)
    if number >= 1 << 8 * dtype.itemsize:
        raise ValueError(f"the constant has more bits than {element}")
    return np.array(number, f"u{dtype.itemsize}").view(dtype)


def from_numbers(numbers: Array, type: Attribute) -> Array:
    """Convert the numbers of a dense constant to its type, or raise ValueError.

    An integer may be written signed or unsigned.
    """
    dtype = dtype_of(type)
    if numbers.shape != shape_of(type):
        raise ValueError(f"the constant has the shape {list(numbers.shape)}, unlike {type}")
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    if not is_float(dtype) and (
        numbers.dtype.kind not in "biu"
        or int(numbers.min()) < -(1 << bits - 1)
        or int(numbers.max()) >= 1 << bits
    ):
        raise ValueError(f"the constant has a number that is no {element_of(type)}")
    with np.errstate(over="ignore"):
        return rounded(numbers, dtype)


def numbers_in(array: DenseArrayBase[I64]) -> tuple[int, ...]:
    """Return what `get_values` does, in a third of its time."""
    return tuple(memoryview(array.data.data).cast("q"))
