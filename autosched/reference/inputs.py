"""Seeded inputs that expose a wrong schedule: full-range integers, and floats of both signs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from xdsl.dialects import func
from xdsl.ir import SSAValue

from autosched.ir.dtypes import Array, dtype_of, is_float, shape_of, wide_dtype
from autosched.reference.flow import Uses, uses_of


@dataclass(frozen=True)
class Draw:
    """How large the numbers are."""

    scale: float = 1
    """Of floats."""
    bits: int = 64
    """Of integers, at most."""
    spread: float | None = None
    """Floats lie this near to 1 and integers are odd, so that roots and products survive."""
    narrowing: float = 1
    """What ends up as an index stays below the axis's size, divided by this."""


def random_inputs(function: func.FuncOp, seed: int) -> list[Array]:
    return drawn(function.args, uses_of(function), seed, Draw())


def drawn(arguments: Sequence[SSAValue], uses: Uses, seed: int, draw: Draw) -> list[Array]:
    generator = np.random.default_rng(seed)
    return [
        np.asarray((_floats if is_float(dtype_of(a.type)) else _integers)(a, uses, draw, generator))
        for a in arguments
    ]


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
    width, divides = 8 * dtype.itemsize, argument in uses.divisors
    # A divisor as wide as its dividend would leave quotients of 0 and 1.
    bits = min(max(draw.bits // 2, 2), width // 2) if divides else min(draw.bits, width)
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    if argument in uses.limits:
        reach = ceil(uses.limits[argument] / draw.narrowing) - 1
        low, high = 0, min(np.iinfo(dtype).max, reach)
    array = np.asarray(generator.integers(low, high, shape, dtype, endpoint=True))
    if draw.spread and argument not in uses.limits:
        array |= 1
    if divides:
        array[array == 0] = max(high, 1)
    return array
