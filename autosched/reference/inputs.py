"""Seeded random inputs: full-range integers, and floats of both signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from xdsl.ir import SSAValue

from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, dtype_of, is_float, shape_of, wide_dtype
from autosched.reference.flow import Uses

_MODERATE_BYTES = np.array([0x3E, 0x3F, 0x40, 0x41, 0xBE, 0xBF, 0xC0, 0xC1], np.uint8)
"""An `f32` of these bytes has a size between 1/8 and 32. One of random bytes often overflows."""


@dataclass(frozen=True)
class Draw:
    """A draw says how large the random numbers are."""

    scale: float = 1
    """Floats lie between this and its negative."""
    bits: int = 64
    """Integers have at most this many bits."""
    spread: float | None = None
    """Floats lie this near to 1 and integers are odd, so that roots and products survive."""
    narrowing: float = 1
    """What ends up as an index stays below the axis's size, divided by this."""


def drawn(arguments: Sequence[SSAValue], uses: Uses, seed: int, draw: Draw) -> list[Array]:
    generator = np.random.default_rng(seed)
    return [random_array(argument, uses, draw, generator) for argument in arguments]


def random_array(
    argument: SSAValue, uses: Uses, draw: Draw, generator: np.random.Generator
) -> Array:
    dtype = dtype_of(argument.type)
    if is_float(dtype):
        return np.asarray(_floats(argument, uses, draw, generator))
    promise = promise_of(argument)
    if promise is None:
        return np.asarray(_integers(argument, uses, draw, generator))
    if argument in uses.limits and draw.narrowing > 1:
        promise = _within_axis(promise, _last_index(argument, uses, draw))
    low, high = promise
    if argument not in uses.limits and draw.bits < 64:
        middle, reach = min(max(0, low), high), 1 << draw.bits - 1
        low, high = max(low, middle - reach), min(high, middle + reach)
    array = np.asarray(generator.integers(low, high, shape_of(argument.type), endpoint=True))
    return with_both_ends(array, promise, generator).astype(dtype)


def _last_index(argument: SSAValue, uses: Uses, draw: Draw) -> int:
    return ceil(uses.limits[argument] / draw.narrowing) - 1


def _within_axis(promise: tuple[int, int], last: int) -> tuple[int, int]:
    """A task's inputs have inferred ranges, which may be wider than the axis that they index."""
    low, high = max(promise[0], 0), min(promise[1], last)
    return (low, high) if low <= high else promise


def with_both_ends(array: Array, ends: tuple[int, int], generator: np.random.Generator) -> Array:
    """Put each end of a promised range into the array, unless it is there or has no room."""
    flat = array.reshape(-1)
    for end, other in generator.permutation([ends, ends[::-1]]):
        if not (flat == end).any():
            place = int(generator.integers(flat.size))
            flat[(place + 1) % flat.size if flat[place] == other else place] = end
    return flat.reshape(array.shape)


def _floats(argument: SSAValue, uses: Uses, draw: Draw, generator: np.random.Generator) -> Array:
    dtype = dtype_of(argument.type)
    array = np.asarray(generator.random(shape_of(argument.type), wide_dtype(dtype)))
    low, high = (1 - draw.spread, 1 + draw.spread) if draw.spread else (-draw.scale, draw.scale)
    if argument in uses.limits:
        low, high = 0, uses.limits[argument] / draw.narrowing * (1 - 2**-20)
    elif argument in uses.positive and not draw.spread:
        low, high = 0.25, 2
    array *= high - low
    array += low
    if argument in uses.divisors and low < 0:
        array += np.copysign(high / 4, array, dtype=array.dtype)
    return array.astype(dtype, copy=False)


def _integers(argument: SSAValue, uses: Uses, draw: Draw, generator: np.random.Generator) -> Array:
    shape, dtype = shape_of(argument.type), dtype_of(argument.type)
    if dtype.kind == "b":
        return generator.integers(0, 2, shape, dtype)
    if argument in uses.float_bytes and argument not in uses.limits:
        return np.asarray(generator.choice(_MODERATE_BYTES, shape)).astype(dtype)
    width, divides = 8 * dtype.itemsize, argument in uses.divisors
    # A divisor as wide as its dividend would leave quotients of 0 and 1.
    bits = min(max(draw.bits // 2, 2), width // 2) if divides else min(draw.bits, width)
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    if argument in uses.limits:
        low, high = 0, min(np.iinfo(dtype).max, _last_index(argument, uses, draw))
    array = np.asarray(generator.integers(low, high, shape, dtype, endpoint=True))
    if draw.spread and argument not in uses.limits:
        array |= 1
    if divides:
        array[array == 0] = max(high, 1)
    return array
