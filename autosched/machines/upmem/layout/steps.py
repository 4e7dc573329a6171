"""The steps that the SDK's multiply and divide routines take on given operands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Operation

from autosched.ir.analysis.walking import Kinds
from autosched.ir.dtypes import Array
from autosched.machines.upmem.layout.instructions import UNSIGNED_DIVISIONS, instructions_of

_INTEGER_OPS = Kinds(arith.SignlessIntegerBinaryOperation)


@dataclass(frozen=True)
class Steps:
    """The part of an op's price that its operands decide."""

    constant: str
    """The cost constant that each step pays."""
    count: Callable[[Array, Array], Array]
    """Gives the steps of each element, from the op's two operands. They may broadcast."""


def steps_of(op: Operation) -> Steps | None:
    """Return how to count the steps of an op, or None if data does not decide them."""
    costs = instructions_of(op) if _INTEGER_OPS[type(op)] else {}
    if "multiply_bit_cycles" in costs:
        return Steps("multiply_bit_cycles", _multiply_steps)
    for constant in ("divide_bit_cycles", "divide_i64_bit_cycles"):
        if constant in costs:
            return Steps(constant, partial(_divide_steps, not isinstance(op, UNSIGNED_DIVISIONS)))
    return None


def _multiply_steps(left: Array, right: Array) -> Array:
    """A multiply takes a step for each bit of the smaller operand read as unsigned, or one."""
    unsigned = (np.asarray(x).astype(np.int32, copy=False).view(np.uint32) for x in (left, right))
    return np.minimum(*(_bit_length(x | np.uint32(1)) for x in unsigned))


def _divide_steps(is_signed: bool, dividend: Array, divisor: Array) -> Array:
    """A division takes a step for each place at which the divisor's top bit meets the dividend."""
    above, below = (_bit_length(_magnitude(x, is_signed)) for x in (dividend, divisor))
    return np.where(below == 0, 0, np.maximum(above - below + 1, 0))


def _magnitude(values: Array, is_signed: bool) -> Array:
    values = np.asarray(values)
    return np.asarray(np.abs(values) if is_signed else values).view(f"u{values.itemsize}")


def _bit_length(values: Array) -> Array:
    """Read it from the exponent of a float. Without its second bit, no value rounds up to 2^n."""
    floats = np.asarray(values & ~(values >> 1), np.float32)
    lengths = np.asarray(np.subtract((floats.view(np.uint32) >> 23).astype(np.uint8), 126))
    return np.maximum(lengths.view(np.int8), 0)
