"""The values that an integer argument or allocation is known to hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Attribute, SSAValue

from autosched.ir.dialect.effects import mark_argument, mark_of, origin_of
from autosched.ir.dtypes import Array, caller_dtypes, dtype_of, signless
from autosched.ir.scalars import constant_of

RANGE = "cnm.range"
"""The least and the greatest element. On an argument it is a promise about what a caller passes.
On an allocation, `offload` has worked it out."""

Range = tuple[int, int]


def range_of(value: SSAValue) -> Range | None:
    """Return the range of a value's elements as signed integers, as analyses read them."""
    ends = promise_of(value)
    limits = ends and limits_of(value.type)
    return None if ends and limits and ends[1] > limits[1] else ends


def promise_of(value: SSAValue) -> Range | None:
    """Return the range that is written on the argument or allocation behind a value.

    That of an unsigned argument may reach past the signed type.
    """
    mark = mark_of(origin_of(value), RANGE)
    ends = [int(end) for end in mark.get_values()] if isinstance(mark, DenseArrayBase) else []
    return (ends[0], ends[1]) if len(ends) == 2 else None


def hull(ranges: Iterable[Range]) -> Range:
    lows, highs = zip(*ranges, strict=True)
    return min(lows), max(highs)


def as_attribute(ends: Range) -> Attribute:
    return DenseArrayBase.from_list(i64, ends)


def limits_of(type: Attribute) -> Range | None:
    """Return the range of a signed integer type. Floats and `i1` have none."""
    dtype = dtype_of(type)
    return (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype.kind == "i" else None


def why_not_range(ends: Sequence[int], function: func.FuncOp, number: int) -> str | None:
    """Return why these are no range for an argument, or None."""
    if (limits := limits_of(type := function.args[number].type)) is None:
        return f"only integers take a range, and this argument is {type}"
    low, high = limits
    if caller_dtypes(function)[number].kind == "u":
        low, high = 0, min(2 * high + 1, np.iinfo(np.int64).max)
    if len(ends) != 2 or not low <= ends[0] <= ends[1] <= high:
        return f"expected the least and the greatest value, from {low} to {high}"
    return None


def mark_constant_ranges(function: func.FuncOp, constants: Mapping[str, Array]) -> None:
    """Write the range of each integer constant that fits a narrower type on its argument."""
    for number, array in enumerate(constants.values(), len(function.args) - len(constants)):
        if array.dtype.kind in "iu" and array.itemsize > 1:
            ends = int(signless(array).min()), int(signless(array).max())
            if narrowest(ends, array.itemsize):
                mark_argument(function, number, RANGE, as_attribute(ends))


class NarrowType(NamedTuple):
    bits: int
    is_signed: bool


def narrowest(ends: Range, itemsize: int) -> NarrowType | None:
    """Return the type of 8 or 16 bits that holds a range, if it is smaller than `itemsize`."""
    for bits in (bits for bits in (8, 16) if bits < 8 * itemsize):
        if -(1 << bits - 1) <= ends[0] and ends[1] < 1 << bits - 1:
            return NarrowType(bits, True)
        if ends[0] >= 0 and ends[1] < 1 << bits:
            return NarrowType(bits, False)
    return None


def range_of_constant(value: SSAValue) -> Range | None:
    """Return the range of the elements of an array, if it is a constant of integers."""
    if limits_of(value.type) and (data := constant_of(value)) is not None:
        return int(data.min()), int(data.max())
    return None
