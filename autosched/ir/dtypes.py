"""The element types, and their numpy counterparts."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import builtin, func
from xdsl.dialects.builtin import (
    ArrayAttr,
    IntAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    Signedness,
    StridedLayoutAttr,
    StringAttr,
    TensorType,
)
from xdsl.ir import Attribute, ParametrizedAttribute

Array = NDArray[Any]
Shape = tuple[int, ...]
INDEX = builtin.IndexType()


@dataclass(frozen=True)
class ElementType:
    """One row of the table of element types."""

    type: Attribute
    dtype: np.dtype[Any]
    aliases: tuple[str, ...] = ()
    """numpy's names, by which users may ask for the type too. Configs take no type without any."""
    wide: Attribute | None = None
    """For a half type: each op converts to this type, computes, and rounds back."""


ELEMENT_TYPES = (
    ElementType(builtin.i1, np.dtype(np.bool_)),
    ElementType(builtin.i8, np.dtype(np.int8), ("int8", "byte")),
    ElementType(builtin.i16, np.dtype(np.int16), ("int16", "short")),
    ElementType(builtin.i32, np.dtype(np.int32), ("int32", "intc")),
    ElementType(builtin.i64, np.dtype(np.int64), ("int64", "longlong")),
    ElementType(INDEX, np.dtype(np.int64)),
    ElementType(builtin.f16, np.dtype(np.float16), ("float16", "half"), wide=builtin.f32),
    ElementType(builtin.bf16, np.dtype(ml_dtypes.bfloat16), ("bfloat16",), wide=builtin.f32),
    ElementType(builtin.f32, np.dtype(np.float32), ("float32", "single")),
    ElementType(builtin.f64, np.dtype(np.float64), ("float64", "double")),
)
"""Every element type: the integers and then the floats, each narrowest first."""

ELEMENTS = {row.type: row.dtype for row in ELEMENT_TYPES}
DTYPE_NAMES = {str(row.type): row.aliases for row in ELEMENT_TYPES if row.aliases}
"""What users may ask for, narrowest first, with numpy's names."""

_FLOATS = {row.dtype for row in ELEMENT_TYPES if isinstance(row.type, builtin.AnyFloat)}
_WIDE_TYPES = {row.type: row.wide for row in ELEMENT_TYPES if row.wide is not None}
_WIDE_DTYPES = {ELEMENTS[half]: ELEMENTS[wide] for half, wide in _WIDE_TYPES.items()}


def is_float(dtype: np.dtype[Any]) -> bool:
    """Use this and not `dtype.kind`, which is "V" for bfloat16."""
    return dtype in _FLOATS


def is_half(type: Attribute) -> bool:
    """Return whether the type, or its element type, is computed in a wider one."""
    return element_of(type) in _WIDE_TYPES


def computed_in(type: Attribute) -> Attribute:
    """Return the element type in which arithmetic on this type's elements is done."""
    return _WIDE_TYPES.get(element_of(type), element_of(type))


def wide_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype in which arithmetic on this one is done."""
    return _WIDE_DTYPES.get(dtype, dtype)


def epsilon_of(dtype: np.dtype[Any]) -> float:
    return float(ml_dtypes.finfo(dtype).eps)


def rounded(array: Array, dtype: np.dtype[Any]) -> Array:
    """Convert as `astype` does, but round a double to a half once, and not by way of a float."""
    wide = wide_dtype(dtype)
    if wide == dtype:
        return array.astype(dtype)
    near = np.array(array, wide)
    if array.dtype == np.float64:
        # An inexact float takes the odd one of its two neighbours, which is never a tie.
        bits = near.view(f"u{wide.itemsize}")
        inexact = (near != array) & np.isfinite(near)
        bits -= inexact & (np.abs(near) > np.abs(array))
        bits |= inexact
    return near.astype(dtype)


def dtype_name(dtype: object) -> str:
    word = str(getattr(dtype, "__name__", dtype)).strip().lower()
    for name, aliases in DTYPE_NAMES.items():
        if word in (name, *aliases):
            return name
    raise ValueError(f"unknown dtype '{dtype}'; choose from {', '.join(DTYPE_NAMES)}")


def shape_of(type: Attribute) -> Shape:
    """The shape of a tensor, memref or buffer. A scalar's is empty."""
    return type.get_shape() if isinstance(type, builtin.ShapedType) else ()


def element_of(type: Attribute) -> Attribute:
    return type.get_element_type() if isinstance(type, builtin.ContainerType) else type


def dtype_of(type: Attribute) -> np.dtype[Any]:
    return ELEMENTS[element_of(type)]


UNSIGNED = "cnm.unsigned"
"""Marks an argument or a result whose bits the caller sees as an unsigned integer."""


def signless(array: Array) -> Array:
    """The same bits, as the IR's integers hold them."""
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def signless_type(type: Attribute) -> Attribute:
    """Return `i8` for `ui8` and `si8`, also as an array's elements. Any other type stays."""
    element = element_of(type)
    if not isinstance(element, IntegerType) or element.signedness.data == Signedness.SIGNLESS:
        return type
    plain = IntegerType(element.bitwidth)
    if isinstance(type, ParametrizedAttribute) and type is not element:
        return type.new([plain if part is element else part for part in type.parameters])
    return plain


def caller_dtypes(function: func.FuncOp, results: bool = False) -> list[np.dtype[Any]]:
    """The dtypes of the arrays that go into a function, or of those that come out."""
    signature = function.function_type
    dtypes = list(map(dtype_of, signature.outputs if results else signature.inputs))
    for number, marks in enumerate((function.res_attrs if results else function.arg_attrs) or ()):
        if UNSIGNED in marks.data and dtypes[number].kind == "i":
            dtypes[number] = np.dtype(f"u{dtypes[number].itemsize}")
    return dtypes


def wrapped(number: int, type: Attribute) -> int:
    """Return what a signed integer type holds of a number, in two's complement."""
    half = 1 << 8 * dtype_of(type).itemsize - 1
    return (number + half) % (2 * half) - half


def bytes_of(type: Attribute) -> int:
    return prod(shape_of(type)) * dtype_of(type).itemsize


def is_shaped(type: Attribute) -> bool:
    return isinstance(type, MemRefType | TensorType)


@lru_cache(maxsize=4096)
def row_major(shape: Shape) -> Shape:
    """The strides of a contiguous array, in elements."""
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


@lru_cache(maxsize=4096)
def memref_type(
    element: Attribute,
    shape: Shape,
    strides: Shape | None = None,
    offset: int | None = 0,
    space: str | None = None,
) -> MemRefType:
    """A memref type, cached because xDSL verifies each attribute that it builds."""
    layout = NoneAttr() if strides is None else StridedLayoutAttr(strides, offset)
    memory_space = NoneAttr() if space is None else StringAttr(space)
    return MemRefType.new([ArrayAttr(map(IntAttr, shape)), element, layout, memory_space])


def space_of(type: Attribute) -> str | None:
    space = type.memory_space if isinstance(type, MemRefType) else None
    return space.data if isinstance(space, StringAttr) else None


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))
