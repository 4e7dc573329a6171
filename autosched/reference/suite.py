"""The further input sets on which finalists are checked, and what even they cannot show."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from math import inf, prod

import numpy as np

from autosched.ir.dialect.compute import computes_in
from autosched.ir.dtypes import Array, epsilon_of, is_float, shape_of, wide_dtype
from autosched.reference.comparison import MODERATE, InputSet, magnitude, not_finite
from autosched.reference.evaluate import OutOfRange
from autosched.reference.later_calls import later_calls, varying_arguments
from autosched.reference.oracle import HUGE_PROGRAM, LARGE_PROGRAM, Oracle
from autosched.reference.patterns import (
    Pattern,
    all_magnitudes,
    around_constants,
    planted_extremes,
    whole_numbers,
)

_LADDER = ((64, 1), (8, 1), (2, 1), (1, 1), (1, 1 / 8), (1, 1 / 64), (1, 1 / 1024), (1, 2**-14))
"""The largest whole number and the density of ever smaller inputs."""
_EXACT_IN_F32 = 1 << 24
_SPARSE_TERMS = 2048
"""So many terms may round, and each still stands out from the error of their sum."""
_TURN_ELEMENTS = 1 << 24
"""The sets with planted extremes hold about this many elements together."""
_FEWEST_TURNS, _MOST_TURNS = 2, 64
_OVERFLOWING_PEAK = 240
"""A softmax cancels its maximum, and shows a wrong one only where the exponential overflows."""
_MOST_LEVELS = 3
_BLURRED, _MOST_NAMED = 0.01, 2
_CALLS = 2
"""The calls that follow the first one after its set-up."""


class Suite:
    """All input sets of a program. They are made one at a time, since each may be large."""

    def __init__(self, oracle: Oracle, resident: Collection[int] = ()) -> None:
        """`resident` numbers the arguments that only the program under test keeps between calls."""
        self._varying, self._calls = varying_arguments(oracle.subject.function, resident), 0
        self._oracle, self._first, self._uses = oracle, oracle.first, oracle.subject.uses
        self._made = 0
        size = len(computes_in(oracle.subject.function))
        self._is_large = size > LARGE_PROGRAM
        self._most_made = 0 if size > HUGE_PROGRAM else 1 if self._is_large else inf
        """How many sets it affords, besides the first and the later calls."""
        self._steady = {name: x.flat[0] for name, x in oracle.outputs.items() if x.size}
        """The outputs that have had one value only, with that value."""
        self._has_exact_sums = self._has_cancelled = self._has_divided_by_zero = False
        self._sets, self._turns = 0, 0
        self._note(oracle.first)

    def __iter__(self) -> Iterator[InputSet]:
        yield self._first
        yield from self.further()

    def further(self) -> Iterator[InputSet]:
        """Yield the sets after the oracle's own. The later calls come first."""
        calls = islice(later_calls(self._oracle, self._varying), 1 if self._is_large else _CALLS)
        for inputs in chain(calls, self._candidates() if self._oracle.subject.arguments else ()):
            if inputs is not None:
                self._note(inputs)
                yield inputs

    def _candidates(self) -> Iterator[InputSet | None]:
        uses = self._uses
        if uses.multiplies:
            yield self._make(None)
            return
        if uses.rounds or uses.branches:
            yield self._whole_numbers(signed=True)
        if uses.branches and not uses.steep:
            yield self._whole_numbers(signed=False)
        if self._hides_terms() and not self._has_exact_sums:
            density = _SPARSE_TERMS / self._first.evaluation.reduction_length
            yield self._make(whole_numbers(8, density=min(density, 1 / 2)))
        if uses.branches and (any(uses.thresholds) or not uses.steep):
            yield self._make(around_constants(uses)) or self._make(around_constants(uses, MODERATE))
            yield self._make(all_magnitudes)
            yield self._make(whole_numbers(2, density=2 / 3))
        yield from map(self._make, self._extremes())

    def _make(self, pattern: Pattern | None) -> InputSet | None:
        """Return a set, unless the program is less well defined on it than on the first."""
        self._made += 1
        if self._made > self._most_made:
            return None
        try:
            inputs = self._oracle.subject.input_set(self._oracle.draw, pattern, self._made)
        except OutOfRange:
            return None
        overflows = not_finite(inputs.outputs) > not_finite(self._first.outputs)
        self._has_divided_by_zero = bool(inputs.evaluation.bad_divisions)
        if overflows or self._has_divided_by_zero:
            return None
        if pattern and inputs.cancels:
            self._has_cancelled = True
            return None
        return inputs

    def _whole_numbers(self, signed: bool) -> InputSet | None:
        """Return the largest whole numbers on which the sums are exact, and no term is lost."""
        length = self._first.evaluation.reduction_length
        if self._uses.steep and not self._hides_terms():
            return self._make(whole_numbers(2, signed))
        fallback = None
        for largest, density in _LADDER:
            is_too_large = largest > 1 and largest**2 * length > _EXACT_IN_F32
            if is_too_large or (self._uses.steep and largest > 2):
                continue
            if density * length < 1:
                break
            inputs = self._make(whole_numbers(largest, signed, density))
            if inputs is None and self._has_divided_by_zero:
                break  # The later rungs have still more zeros.
            if inputs is None:
                continue
            fallback = fallback or inputs
            if length == 1 or not (inputs.rounding.outgrew or _too_coarse(inputs, largest)):
                is_exact = length == 1 or inputs.rounding.longest_sum <= _SPARSE_TERMS
                self._has_exact_sums |= is_exact and density == 1
                return inputs
        return fallback

    def _hides_terms(self) -> bool:
        """Return whether one term of the longest sum is below the first set's tolerance."""
        length = self._first.evaluation.reduction_length
        return length > 1 and length * self._first.tolerance > 1

    def _extremes(self) -> Iterator[Pattern]:
        lengths = sorted({length for length, _ in self._first.evaluation.extrema if length > 1})
        if not lengths:
            return
        elements = sum(prod(shape_of(x.type)) for x in self._oracle.subject.function.args)
        elements += sum(length * size for length, size in self._first.evaluation.extrema)
        affordable = _TURN_ELEMENTS * 2 // elements // len(lengths)
        most = _FEWEST_TURNS if self._uses.steep else _MOST_TURNS
        self._turns = min(max(affordable, _FEWEST_TURNS), most)
        for length in lengths:
            turns = min(self._turns, length)
            yield from (planted_extremes(length, turn, turns) for turn in range(turns))
            if self._uses.steep:
                yield planted_extremes(length, 0, 2, peak=_OVERFLOWING_PEAK)
        # All elements have one sign, so that a reduction which starts from 0 goes wrong.
        yield planted_extremes(lengths[-1], 0, 2, level=-64)
        if self._uses.steep:
            return
        yield planted_extremes(lengths[-1], 1, 2, level=64)
        for threshold in sorted(self._uses.thresholds or [0], key=abs)[-_MOST_LEVELS:]:
            for step in (-1, 0, 1):
                for turn in range(2):
                    yield planted_extremes(lengths[-1], turn, 2, threshold + step, flat=True)

    def _note(self, inputs: InputSet) -> None:
        self._sets += 1
        self._calls += inputs.is_later_call
        for name, value in list(self._steady.items()):
            array = inputs.outputs[name]
            if ((array != value) & np.isfinite(array)).any():
                del self._steady[name]

    def weaknesses(self) -> list[str]:
        """Say which faults might pass. Call this after going through the sets."""
        evaluation, found = self._first.evaluation, list[str]()
        for name, value in self._steady.items():
            # A scalar that was computed once has had no chance to vary.
            is_blank = value == 0 or not np.isfinite(value)
            if is_blank or self._sets * evaluation.outputs[name].size > 1:
                found.append(f"{name} has one value, or none that is finite, on all inputs tried")
        if self._made > self._most_made:
            found.append(
                f"a program of over {LARGE_PROGRAM} computes is not tried on the inputs that aim "
                "at its comparisons and extremes"
            )
        if self._varying and not self._calls:
            found.append("no other inputs suit the program, so a fault in a later call may pass")
        if evaluation.bad_divisions:
            found.append("the program divides by 0 on the inputs, where its result means nothing")
        if self._hides_terms() and not self._has_exact_sums:
            found.append(
                f"one term of a sum of {evaluation.reduction_length:,.0f} is smaller than its "
                "rounding, so the loss of a few terms may pass"
            )
        if self._has_cancelled:
            found.append(
                "some huge inputs cancel in a float sum and were left out, so a wrong comparison "
                "with a huge number may pass"
            )
        sets = max(self._turns, 1)
        unseen = [length for length, size in evaluation.extrema if length > sets * size]
        if unseen:
            found.append(
                f"one term decides a maximum, minimum, 'any' or 'all' of {max(unseen):,}, and "
                "the inputs cannot try each, so the loss of a few terms may pass"
            )
        if self._uses.rounds and (self._uses.branches or self._uses.steep):
            found += self._blurred()
        return found

    def _blurred(self) -> list[str]:
        """Name the outputs that rounding moves far. Of many, only the worst is named."""
        least = max(_BLURRED, 4 * self._first.tolerance)
        blurs = {name: x for name in self._first.outputs if (x := self._first.blur(name)) > least}
        lines = {n: f"rounding alone may move {n} by {x:.0%} of its size" for n, x in blurs.items()}
        if len(blurs) <= _MOST_NAMED:
            return list(lines.values())
        return [f"{lines[max(blurs, key=blurs.__getitem__)]}, and {len(blurs) - 1} others by less"]


def _too_coarse(inputs: InputSet, term: int) -> bool:
    """Return whether an output in a half type is so large that a term vanishes in it."""

    def spacing(array: Array) -> float:
        is_half = is_float(array.dtype) and wide_dtype(array.dtype) != array.dtype
        return magnitude(array) * epsilon_of(array.dtype) if is_half else 0

    return any(spacing(array) > term for array in inputs.outputs.values())
