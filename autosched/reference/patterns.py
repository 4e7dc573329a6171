"""Inputs that make each element count, where uniform random numbers would hide most of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import inf, prod, sqrt

import numpy as np
from xdsl.ir import SSAValue

from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, Shape, dtype_of, is_float, shape_of
from autosched.reference.flow import Uses
from autosched.reference.inputs import Draw, random_array, with_both_ends

Generator = np.random.Generator

_MAX_CONSTANTS = 12
_PEAK, _NOISE = 60, 3
"""The tallest planted extreme, and how far the other elements lie from their level."""


@dataclass(frozen=True)
class Slot:
    """One argument, with the least and the greatest value that it may hold."""

    shape: Shape
    low: float
    high: float
    is_float: bool
    is_promised: bool

    def nearest(self, number: float, margin: float = 0) -> float:
        """Return the number, or the closest one that has this margin to both bounds."""
        margin = min(margin, (self.high - self.low) // 2)
        return min(max(number, self.low + margin), self.high - margin)

    def full(self, number: float) -> Array:
        return np.full(self.shape, number, np.float64 if self.is_float else np.int64)


Pattern = Callable[[Slot, Generator], Array]


def patterned(
    arguments: Sequence[SSAValue], uses: Uses, draw: Draw, pattern: Pattern, seed: Sequence[int]
) -> list[Array]:
    """Fill the arguments with a pattern. Indices and the bytes of floats are drawn at random."""
    generator, arrays = np.random.default_rng(seed), list[Array]()
    for argument in arguments:
        if argument in uses.limits or argument in uses.float_bytes:
            arrays.append(random_array(argument, uses, draw, generator))
            continue
        slot = _slot(argument)
        array = np.asarray(pattern(slot, generator))
        if argument in uses.positive:
            array = np.abs(array)
        if argument in uses.positive or argument in uses.divisors:
            array = np.where(array == 0, 1, array)
        array = np.array(np.clip(array.astype(slot.full(0).dtype), slot.low, slot.high))
        if promise := promise_of(argument):
            array = with_both_ends(array, promise, generator)
        arrays.append(array.astype(dtype_of(argument.type), order="C"))
    return arrays


def _slot(argument: SSAValue) -> Slot:
    dtype, promise = dtype_of(argument.type), promise_of(argument)
    if is_float(dtype):
        largest = 65504 if dtype == np.float16 else 1e30
        low, high = -largest, largest
    elif dtype.kind == "b":
        low, high = promise or (0, 1)
    else:
        low, high = promise or (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return Slot(shape_of(argument.type), low, high, is_float(dtype), promise is not None)


def whole_numbers(largest: int, signed: bool = True, density: float = 1) -> Pattern:
    """Return small whole numbers other than 0, whose float sums are exact in any order.

    With a density below 1, the other elements are 0, but never the first or the last of a row.
    """

    def pattern(slot: Slot, generator: Generator) -> Array:
        array = generator.integers(1, largest, slot.shape, np.int8, endpoint=True)
        if signed:
            array = array * (2 * generator.integers(0, 2, slot.shape, np.int8) - 1)
        if density < 1 and slot.shape:
            kept = generator.random(slot.shape, np.float32) < density
            for axis in (axis for axis, size in enumerate(slot.shape) if size * density > 1):
                np.moveaxis(kept, axis, 0)[[0, -1]] = True
            kept.flat[[0, -1]] = True
            array = array * kept
        return slot.full(slot.nearest(0, 0 if slot.low <= 0 <= slot.high else largest)) + array

    return pattern


def preimages(uses: Uses) -> list[float]:
    """Return the values that a step or two of the program's arithmetic may take to a threshold."""
    thresholds = uses.thresholds or [0]
    others = [number for number in uses.constants if number][:_MAX_CONSTANTS]
    derived = [*others, *(sqrt(abs(number)) for number in thresholds)]
    for threshold in thresholds[:_MAX_CONSTANTS]:
        for other in others:
            derived += [threshold - other, threshold + other, threshold / other]
            if other != threshold:
                derived.append(threshold * other)
            derived += [(threshold - offset) / other for offset in others]
    return derived


def around_constants(uses: Uses, largest: float = inf) -> Pattern:
    """Return the program's constants, their neighbours, and values that arithmetic takes there."""
    thresholds, derived = uses.thresholds or [0], preimages(uses)

    def pattern(slot: Slot, generator: Generator) -> Array:
        def choice(numbers: Sequence[float]) -> Array:
            kept = [x for x in numbers if abs(x) <= largest] or [-1, 0, 1]
            near = [slot.nearest(x if slot.is_float else round(x)) for x in kept]
            return generator.choice(np.array(near, slot.full(0).dtype), slot.shape)

        direct = [x + step for x in thresholds for step in (-1, 0, 0, 1)]
        indirect = [sign * x + step for x in derived for sign in (1, -1) for step in (-1, 0, 1)]
        is_direct = generator.integers(0, 2, slot.shape, np.bool_)
        return np.where(is_direct, choice(direct), choice(indirect))

    return pattern


def all_magnitudes(slot: Slot, generator: Generator) -> Array:
    """Return numbers of every size, which meet thresholds that no constant gives away."""
    bits = generator.random(slot.shape) * min(int(max(slot.high, -slot.low)).bit_length(), 62)
    if slot.is_float:
        bits = generator.random(slot.shape) * 12 - 4
    return np.exp2(bits) * generator.choice([-1, 1], slot.shape)


def planted_extremes(
    length: int, turn: int, turns: int, level: float = 0, flat: bool = False, peak: int = _PEAK
) -> Pattern:
    """Return elements near `level`, with one peak and one trough in each row of `length`.

    Over all turns, a row's peaks are evenly spaced, from its first element to its last. On a
    `flat` background, they stand out by 1, and every other row has none.
    """

    def pattern(slot: Slot, generator: Generator) -> Array:
        middle = slot.nearest(level if slot.is_float else round(level), 0 if flat else _PEAK)
        array = slot.full(middle)
        if not flat and slot.high - slot.low > 4 * _NOISE:
            array += generator.integers(-_NOISE, _NOISE, slot.shape, np.int8, endpoint=True)
        rows = _rows(array.shape, length)
        count, width = rows.shape
        lines = np.arange(count)[turn % 2 :: 2] if flat and count > 1 else np.arange(count)
        for sign, bound in ((-1, slot.low), (1, slot.high)):
            own_turn = (lines + turn + (turns // 2 if sign < 0 else 0)) % turns
            places = ((own_turn + generator.random(len(lines))) * width / turns).astype(np.int64)
            # Faults gather at the ends, so the first and the last turn go there in some rows.
            places[(own_turn == 0) & (lines // turns % 2 == 0)] = 0
            places[(own_turn == turns - 1) & (lines // turns % 2 == 0)] = width - 1
            room = int(min(abs(bound - middle), peak))
            tallest = min(room, 1) if flat else room
            heights = generator.integers((tallest + 1) // 2, tallest, len(lines), endpoint=True)
            if room:
                array.flat[rows[lines, places]] = middle + sign * heights
            if room and slot.is_promised:  # The promised end must not hide a row's own extreme.
                array.flat[rows[lines[0], places[0]]] = bound
        return array

    return pattern


def _rows(shape: Shape, length: int) -> Array:
    """Return the elements' numbers, in rows along axes that hold `length` elements together."""
    numbers, backwards = np.arange(prod(shape)).reshape(shape), range(len(shape))[::-1]
    for rank in range(1, min(len(shape), 4) + 1):
        for axes in combinations(backwards, rank):
            if prod(shape[axis] for axis in axes) == length:
                return np.moveaxis(numbers, sorted(axes), range(-rank, 0)).reshape(-1, length)
    width = min(length, numbers.size)
    return numbers.reshape(-1)[numbers.size % width :].reshape(-1, width)
