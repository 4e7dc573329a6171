"""The first set of inputs for a program: random numbers, on which every trial is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from xdsl.dialects import arith, func
from xdsl.ir import SSAValue

from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dtypes import Array, dtype_of, is_float
from autosched.reference.comparison import FEW, InputSet, magnitude
from autosched.reference.divisors import mend_divisors
from autosched.reference.evaluate import Evaluation, OutOfRange
from autosched.reference.flow import Uses, uses_of
from autosched.reference.inputs import Draw, drawn
from autosched.reference.patterns import Pattern, around_constants, patterned, planted_extremes

ReferenceFunction = Callable[[Sequence[Array]], Evaluation]

LARGE_PROGRAM = 128
"""With more computes than this, an evaluation takes seconds, and so few are made."""
HUGE_PROGRAM = 500
"""With more than this, so does each rewrite of the whole, and an evaluation takes many."""
_SOUND = 0.1
"""The strength from which inputs are good enough."""
_SHARP = 1e-3
"""Rounding should move an output by less than this share of its size."""
_SMALLER = (Draw(1 / 4, 16), Draw(1 / 16, 6), Draw(1 / 64, 4), Draw(1 / 256, 3), Draw(1 / 8, 2))
_QUANTIZING = Kinds(arith.FPToSIOp | arith.FPToUIOp)
_NEAR_ONE = (Draw(spread=0.5), Draw(spread=0.01))
_WIDENINGS = tuple(2.0**-bits for bits in (24, 16, 12, 8, 6, 4, 3, 2, 1))
_NARROWINGS = (1, 2, 4, 16, 256, 1 << 16, 1 << 62)


@dataclass(frozen=True)
class Subject:
    """A program whose inputs are to be generated, and its reference."""

    function: func.FuncOp
    evaluator: ReferenceFunction
    uses: Uses
    seed: int
    known: Sequence[Array]
    """The values of the last arguments."""

    @property
    def arguments(self) -> Sequence[SSAValue]:
        """The arguments whose values are generated."""
        return self.function.args[: len(self.function.args) - len(self.known)]

    def input_set(self, draw: Draw, pattern: Pattern | None = None, number: int = 0) -> InputSet:
        """Generate and evaluate one set. Raises OutOfRange if it leads to a bad index."""

        def generate(attempt: int) -> list[Array]:
            if pattern:
                seed = [self.seed, number, attempt]
                return patterned(self.arguments, self.uses, draw, pattern, seed)
            return drawn(self.arguments, self.uses, self.seed + 1000 * number + attempt, draw)

        inputs = [*generate(0), *self.known]
        evaluation = self.evaluator(inputs)
        if evaluation.bad_divisions and self.arguments:
            mend_divisors(self.function, inputs, generate)
            evaluation = self.evaluator(inputs)
        return InputSet(self.function, self.uses, inputs, evaluation, pattern is not None)


@dataclass(frozen=True)
class Oracle:
    """The first input set of a program. `suite.Suite` adds the further ones."""

    subject: Subject
    first: InputSet
    draw: Draw
    """The sizes of random numbers that suit the program."""

    @staticmethod
    def of(
        function: func.FuncOp,
        evaluator: ReferenceFunction,
        seed: int = 0,
        known: Sequence[Array] = (),
    ) -> "Oracle":
        """`known` holds the values of the last arguments, or of all. The rest are generated.

        They are drawn again, in other ways, while a wrong schedule might give the same results.
        """
        uses = uses_of(function)
        subject = Subject(function, evaluator, uses, seed, known)
        narrowings = [*(_WIDENINGS if uses.shrinks_indices else ()), *_NARROWINGS]

        def attempt(draw: Draw, pattern: Pattern | None = None) -> Oracle:
            while True:
                draw = replace(draw, narrowing=narrowings[0])
                try:
                    return Oracle(subject, subject.input_set(draw, pattern), draw)
                except OutOfRange:
                    del narrowings[0]
                    if not (narrowings and uses.limits.keys() & set(subject.arguments)):
                        raise

        # Each quantization amplifies errors, and a huge program affords no second attempt.
        is_ill_conditioned = len(computes_in(function)) > HUGE_PROGRAM and _QUANTIZING.within(
            function
        )
        best = attempt(_SMALLER[3] if is_ill_conditioned and uses.steep else Draw())
        if not subject.arguments:
            return best
        strengths = _strengths(best.first)
        for draw, pattern in _alternatives(best.first):
            if min(strengths, default=1) >= _SOUND and not best.first.evaluation.bad_divisions:
                break
            other = attempt(draw, pattern)
            if pattern and other.first.cancels:
                continue
            others = _strengths(other.first)
            if _merit(other.first, others) > 2 * _merit(best.first, strengths):
                best, strengths = other, others
        return best

    @property
    def inputs(self) -> list[Array]:
        return self.first.inputs

    @property
    def outputs(self) -> dict[str, Array]:
        return self.first.outputs

    def mismatch(self, outputs: Mapping[str, Array]) -> str | None:
        """Describe the first wrong element, if there is one."""
        return self.first.mismatch(outputs)

    @property
    def weakness(self) -> str | None:
        """Why passing on these inputs would say little."""
        blank = [name for name in _blank(self.outputs) if is_float(self.outputs[name].dtype)]
        if not blank:
            return None
        return f"{blank[0]} is zero or not finite on the trials' inputs: their check is weak"


def _alternatives(first: InputSet) -> list[tuple[Draw, Pattern | None]]:
    """Return other ways to draw the inputs, the most promising first."""
    uses, patterns = first.uses, list[Pattern]()
    if not (uses.steep or uses.multiplies):
        longest = max((length for length, _ in first.evaluation.extrema), default=1)
        if longest > 1:
            patterns.append(planted_extremes(longest, 0, 8))
        if any(uses.thresholds) and _blank(first.outputs):
            patterns.append(around_constants(uses))
    vanishes = _blank(first.outputs) and not uses.steep
    draws = (*_NEAR_ONE, *_SMALLER) if vanishes else (*_SMALLER, *_NEAR_ONE)
    if len(computes_in(first.function)) > LARGE_PROGRAM:
        # Smaller integers, such as the numbers of tokens, do not tame a model's floats.
        has_floats = any(is_float(dtype_of(x.type)) for x in user_arguments(first.function))
        return [(draw, None) for draw in draws[1::2]] if has_floats or _blank(first.outputs) else []
    return [*((Draw(), pattern) for pattern in patterns), *((draw, None) for draw in draws)]


def _strengths(inputs: InputSet) -> list[float]:
    """Rate each output from 0 to 1, by how varied it is and how little rounding blurs it."""
    blank, found = _blank(inputs.outputs), list[float]()
    # Only layers of steep functions on long sums amplify errors so much that it is worth a look.
    amplifies = inputs.uses.steep and 8 < len(computes_in(inputs.function)) <= HUGE_PROGRAM
    for name, array in inputs.outputs.items():
        strength = 0 if name in blank else _variety(array)
        if strength and amplifies and is_float(array.dtype) and array.size >= FEW:
            sharp = max(_SHARP, 4 * inputs.tolerance)
            strength = min(strength, _SOUND * sharp / (inputs.blur(name) or sharp * _SOUND))
        found.append(strength)
    return found


def _merit(inputs: InputSet, strengths: Sequence[float]) -> float:
    merit = prod(min(strength, 2 * _SOUND) + 1e-3 for strength in strengths)
    return merit * 1e-9 if inputs.evaluation.bad_divisions else merit


def _variety(array: Array) -> float:
    """Return the share of elements that are none of the few values at which functions saturate."""
    sample = np.ravel(array)[:: array.size // (1 << 16) | 1]
    if is_float(sample.dtype):
        finite = sample[np.isfinite(sample)].astype(np.float64)
        sample = np.round(finite / (magnitude(finite) or 1) * 1000)
    counts = np.sort(np.unique(sample, return_counts=True)[1])
    is_flag = array.dtype.kind == "b" or set(np.unique(array.flat[: 1 << 16])[:3]) == {0, 1}
    common = 1 if is_flag or sample.size < FEW else 2
    return 1 - counts[-common:].sum() / sample.size if sample.size > 4 else 1


def _blank(outputs: Mapping[str, Array]) -> list[str]:
    """Return the outputs that are all zero, or mostly NaN and infinite."""
    return [n for n, x in outputs.items() if not x.any() or np.isfinite(x).mean() < 0.5]
