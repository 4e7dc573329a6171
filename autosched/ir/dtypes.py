"""The element types, and their numpy counterparts."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import builtin, func
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr, StringAttr, TensorType
from xdsl.ir import Attribute

Array = NDArray[Any]
Shape = tuple[int, ...]
INDEX = builtin.IndexType()

ELEMENTS: dict[Attribute, np.dtype[Any]] = {
    builtin.i1: np.dtype(np.bool_),
    builtin.i8: np.dtype(np.int8),
    builtin.i16: np.dtype(np.int16),
    builtin.i32: np.dtype(np.int32),
    builtin.i64: np.dtype(np.int64),
    INDEX: np.dtype(np.int64),
    builtin.f32: np.dtype(np.float32),
    builtin.f64: np.dtype(np.float64),
}


DTYPE_NAMES = {
    "i8": ("int8", "byte"),
    "i16": ("int16", "short"),
    "i32": ("int32", "intc"),
    "i64": ("int64", "longlong"),
    "f32": ("float32", "single"),
    "f64": ("float64", "double"),
}
"""What users may ask for, narrowest first, with numpy's names."""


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


def caller_dtypes(function: func.FuncOp, results: bool = False) -> list[np.dtype[Any]]:
    """The dtypes of the arrays that go into a function, or of those that come out."""
    signature = function.function_type
    dtypes = list(map(dtype_of, signature.outputs if results else signature.inputs))
    for number, marks in enumerate((function.res_attrs if results else function.arg_attrs) or ()):
        if UNSIGNED in marks.data and dtypes[number].kind == "i":
            dtypes[number] = np.dtype(f"u{dtypes[number].itemsize}")
    return dtypes


def bytes_of(type: Attribute) -> int:
    return prod(shape_of(type)) * dtype_of(type).itemsize


def is_shaped(type: Attribute) -> bool:
    return isinstance(type, MemRefType | TensorType)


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
    return MemRefType(element, shape, layout, NoneAttr() if space is None else StringAttr(space))


def space_of(type: Attribute) -> str | None:
    space = type.memory_space if isinstance(type, MemRefType) else None
    return space.data if isinstance(space, StringAttr) else None


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))
