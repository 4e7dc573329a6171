"""The C type of each element type, and the C text of its constants."""

from typing import Literal, NamedTuple

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute

from autosched.ir.dtypes import INDEX, Array, element_of


class CType(NamedTuple):
    name: str
    suffix: str
    """It ends the names of the library's functions for this type."""
    size: int
    kind: Literal["bit", "integer", "half", "float"]
    """A bit is a byte that holds 0 or 1. A half is held as its 16 bits."""


I8 = CType("int8_t", "i8", 1, "integer")
I64 = CType("int64_t", "i64", 8, "integer")
F32 = CType("float", "f32", 4, "float")
C_TYPES: dict[Attribute, CType] = {
    builtin.i1: CType("uint8_t", "i1", 1, "bit"),
    builtin.i8: I8,
    builtin.i16: CType("int16_t", "i16", 2, "integer"),
    builtin.i32: CType("int32_t", "i32", 4, "integer"),
    builtin.i64: I64,
    INDEX: I64,
    builtin.f16: CType("half", "f16", 2, "half"),
    builtin.bf16: CType("bfloat", "bf16", 2, "half"),
    builtin.f32: F32,
    builtin.f64: CType("double", "f64", 8, "float"),
}


def c_type(type: Attribute) -> CType:
    """Return the C type of a scalar, or of the elements of a memref, tensor or buffer."""
    return C_TYPES[element_of(type)]


def literal(number: Array, type: CType) -> str:
    """Return a C constant with exactly this value."""
    if type.kind == "half":
        return f"0x{int(number.view(np.uint16)):04x} /* {float(number):g} */"
    if type.kind != "float":
        is_lowest = type.size >= 4 and int(number) == -(1 << 8 * type.size - 1)
        return f"INT{8 * type.size}_MIN" if is_lowest else str(int(number))
    suffix, sign = "f" if type == F32 else "", "-" if np.signbit(number) else ""
    if np.isnan(number):
        return f'{sign}__builtin_nan{suffix}("")'
    if np.isinf(number):
        return f"{sign}__builtin_inf{suffix}()"
    return f"{number[()]!s}{suffix}"
