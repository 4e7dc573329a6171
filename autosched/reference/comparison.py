"""Comparing a program's outputs with the reference's, on one set of inputs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import sqrt

import numpy as np
from xdsl.dialects import func

from autosched.ir.dtypes import ELEMENTS, Array, element_of, epsilon_of, is_float, wide_dtype
from autosched.reference.evaluate import Evaluation, OutOfRange
from autosched.reference.flow import Uses
from autosched.reference.patterns import preimages
from autosched.reference.rounding import Rounding, perturbed

FEW = 64
"""An output with fewer elements than this gives no statistics."""

_ROUNDINGS = 8
"""The allowed error, in roundings for each square root of the reduction length."""
THERE_AND_HERE = "{found!s} there, and here {expected!s}"
"""The wording of a mismatch with another tool, where either side may be the wrong one."""
_WRONG = "{found!s}, and should be {expected!s}"
_CHUNK = 1 << 20
_FEWEST_RUNS, _MOST_RUNS = 3, 24
"""How many perturbed evaluations a difference gets, before it counts as a fault."""
_RARE_SHARE, _BLURRED_SHARE = 1e-3, 0.1
"""The shares of an output that rounding moves, from which it is no longer sharp."""
_SHORT_SUM = 4096
MODERATE = 256
"""Inputs up to this size absorb no small terms in a float sum, even as products."""


class InputSet:
    """Values for all arguments, and the outputs that the program must give for them."""

    def __init__(
        self,
        function: func.FuncOp,
        uses: Uses,
        inputs: list[Array],
        evaluation: Evaluation,
        is_patterned: bool = False,
        is_later_call: bool = False,
    ) -> None:
        self.is_later_call = is_later_call
        """Whether it must be run with the set-up of the program's first set."""
        self.function, self.uses, self.inputs = function, uses, inputs
        self.evaluation, self.outputs = evaluation, evaluation.outputs
        self._is_patterned = is_patterned
        self._reach: dict[str, Array] = {}
        """How far each element has moved in the perturbed evaluations so far."""
        self._runs, self._rounding = 0, Rounding(anything=uses.rounds)

    @property
    def rounding(self) -> Rounding:
        """What has to round on these inputs."""
        if self.uses.rounds and not self._runs:
            self._perturb()
        return self._rounding

    @cached_property
    def cancels(self) -> bool:
        """Whether huge inputs cancel in a float sum, whose value then depends on its order."""
        if self.evaluation.reduction_length <= 1:
            return False
        has_huge = any(x.max() > MODERATE or x.min() < -MODERATE for x in self.inputs if x.size)
        return has_huge and self.rounding.cancelled

    @cached_property
    def tolerance(self) -> float:
        """The relative error that any float of the outputs may have."""
        length = self.evaluation.reduction_length
        if self._is_patterned and not (self.uses.steep and length < _SHORT_SUM):
            length = self.rounding.longest_sum
        if not self._rounding.anything:
            return 0
        types = {element_of(value.type) for op in self.function.walk() for value in op.results}
        floats = [ELEMENTS[type] for type in types if type in ELEMENTS and is_float(ELEMENTS[type])]
        # Halves are summed in a wider type, so their roundings do not grow with a sum's length.
        summing = max(epsilon_of(wide_dtype(dtype)) for dtype in floats)
        return max(_ROUNDINGS * summing * sqrt(max(length, 4)), 2 * max(map(epsilon_of, floats)))

    def blur(self, name: str) -> float:
        """Return how far rounding moves an output, as a share of its typical size."""
        if not (self.rounding.anything and name in self._reach):
            return 0
        return magnitude(self._reach[name]) / (magnitude(self.outputs[name]) or 1)

    def mismatch(
        self, outputs: Mapping[str, Array], tolerance: float = 0, wording: str = _WRONG
    ) -> str | None:
        """Describe the first wrong element, if any. `tolerance` widens the set's own.

        `wording` is a format of the `found` and the `expected` value.
        """
        for name, expected in self.outputs.items():
            if outputs[name].shape != expected.shape:
                return f"{name} has the shape {outputs[name].shape}, not {expected.shape}"
            found, wanted = outputs[name].reshape(-1), expected.reshape(-1)
            wrong = self._differences(found, wanted, tolerance)
            if wrong.size and self.uses.rounds:
                wrong = self._unexcused(name, found, wrong, tolerance)
            if wrong.size:
                at = int(wrong[0])
                index = [int(i) for i in np.unravel_index(at, expected.shape)]
                values = wording.format(found=found[at], expected=wanted[at])
                return f"{name}{index or ''} is {values}"
        return None

    def expecting(self, outputs: Mapping[str, Array]) -> "InputSet":
        """Return the same inputs, with these in place of the reference's outputs."""
        changed = {name: outputs.get(name, array) for name, array in self.outputs.items()}
        evaluation = replace(self.evaluation, outputs=changed)
        marks = self._is_patterned, self.is_later_call
        return InputSet(self.function, self.uses, self.inputs, evaluation, *marks)

    def largest_error(self, outputs: Mapping[str, Array]) -> float:
        """Return the largest finite error of any output, as a share of that output's mean size."""
        errors = [0.0]
        for name in outputs.keys() & self.outputs.keys():
            distance = _distance(outputs[name], expected := self.outputs[name])
            errors.append(
                distance[np.isfinite(distance)].max(initial=0) / (magnitude(expected) or 1)
            )
        return float(max(errors))

    def _differences(self, found: Array, wanted: Array, tolerance: float) -> Array:
        """Return the places at which the two differ by more than the tolerance."""
        places, scale = [np.zeros(0, np.int64)], None
        for start in range(0, wanted.size, _CHUNK):
            got, want = found[start : start + _CHUNK], wanted[start : start + _CHUNK]
            right = got == want
            if is_float(want.dtype) and not right.all():
                scale = magnitude(wanted) if scale is None else scale
                allowed = max(tolerance, self.tolerance)
                got, want = (x.astype(wide_dtype(x.dtype), copy=False) for x in (got, want))
                with np.errstate(all="ignore"):
                    right = np.isclose(got, want, allowed, allowed * scale, equal_nan=True)
            if not right.all():
                places.append(start + np.flatnonzero(~right))
        return np.concatenate(places)

    def _unexcused(self, name: str, found: Array, wrong: Array, tolerance: float) -> Array:
        """Return those of the wrong places that rounding cannot move so far."""
        wanted, at_first = self.outputs[name].reshape(-1), wrong.size
        moving = 0.0
        while self.rounding.anything:
            if name in self._reach:
                reach = self._reach[name]
                slack, moving = 2 * reach[wrong], np.count_nonzero(reach) / reach.size
                # Where errors spread through many layers, any element may be the next to move.
                if reach.size >= FEW and moving > _BLURRED_SHARE:
                    slack += 4 * magnitude(reach)
                if is_float(wanted.dtype):
                    slack += max(tolerance, self.tolerance) * magnitude(wanted)
                wrong = wrong[~(_distance(found[wrong], wanted[wrong]) <= slack)]
            is_hopeless = wrong.size > max(at_first / 2, FEW) and self._runs >= _FEWEST_RUNS
            # Only where many values tip at once can their effects cancel in run after run.
            tips_often = self.uses.branches and moving > _RARE_SHARE
            most = _MOST_RUNS if tips_often else 2 * _FEWEST_RUNS
            if not wrong.size or is_hopeless or self._runs >= most:
                break
            self._perturb()
        return wrong

    def _critical_values(self) -> list[float]:
        """Return what the present run moves values onto. The other runs move them all the way."""
        if self._runs % 4 == 3:
            return [0, *self.uses.thresholds]
        return preimages(self.uses) if self._runs == 5 else []

    def _perturb(self) -> None:
        self._runs += 1
        with suppress(OutOfRange):  # A float lay at the very edge of its bin.
            outputs, rounding = perturbed(
                self.function,
                self.inputs,
                self._runs - 1,
                self._is_patterned,
                self._critical_values(),
            )
            if self._runs == 1:
                self._rounding = rounding
            for name, expected in self.outputs.items() if rounding.anything else ():
                moved = _distance(outputs[name].reshape(-1), expected.reshape(-1))
                self._reach[name] = np.maximum(self._reach.get(name, 0), moved)


def _distance(a: Array, b: Array) -> Array:
    """Return |a - b|. It is infinite where they differ, and one of them is not finite."""
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        distance = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
        if not is_float(b.dtype):
            distance = np.maximum(distance, 1)  # Two large integers may be the same double.
        return np.where((a == b) | (np.isnan(x) & np.isnan(y)), 0, distance)


def magnitude(array: Array) -> float:
    """Return the mean absolute value of the finite elements."""
    sample = np.ravel(array)[:: array.size // _CHUNK + 1].astype(np.float64)
    finite = np.abs(sample[np.isfinite(sample)])
    return float(finite.mean()) if finite.size else 0.0


def not_finite(outputs: Mapping[str, Array]) -> int:
    """Count the elements that are NaN or infinite."""
    return sum(
        int(np.count_nonzero(~np.isfinite(x))) for x in outputs.values() if is_float(x.dtype)
    )
