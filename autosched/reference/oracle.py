"""Inputs for a program, the outputs that it must give, and how closely."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod, sqrt

import numpy as np
from xdsl.dialects import arith, func

from autosched.ir.analysis.loops import Loop
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dtypes import ELEMENTS, Array, element_of, epsilon_of, is_float, wide_dtype
from autosched.reference.evaluate import Evaluation, OutOfRange
from autosched.reference.flow import uses_of
from autosched.reference.inputs import Draw, drawn

Evaluator = Callable[[Sequence[Array]], Evaluation]

_ROUNDINGS = 8
"""The allowed error, in roundings for each square root of the reduction length."""
_FEW, _SMALL = 64, 1e-4
_CHUNK = 1 << 20
_ROUNDING_OPS = {"arith.fptosi", "arith.fptoui"} | {
    f"math.{name}" for name in ("roundeven", "round", "floor", "ceil", "trunc")
}
_SOUND = 0.1
"""The strength from which inputs are good enough."""
_SMALLER = (Draw(1 / 4, 16), Draw(1 / 16, 6), Draw(1 / 64, 4), Draw(1 / 256, 3), Draw(1 / 8, 2))
_NEAR_ONE = (Draw(spread=0.5), Draw(spread=0.01))
_WIDENINGS = tuple(2.0**-bits for bits in (24, 16, 12, 8, 6, 4, 3, 2, 1))
_NARROWINGS = (1, 2, 4, 16, 256, 1 << 16, 1 << 62)


@dataclass(frozen=True)
class Oracle:
    inputs: list[Array]
    outputs: dict[str, Array]
    scales: dict[str, float]
    """The typical size of each float output, against which cancelled sums are judged."""
    tolerance: float
    steps: dict[str, float] = field(default_factory=dict[str, float])
    """How far each output may jump, where the program rounds sums of floats to whole numbers."""

    @staticmethod
    def of(
        function: func.FuncOp, evaluator: Evaluator, seed: int = 0, known: Sequence[Array] = ()
    ) -> "Oracle":
        """`known` holds the values of the last arguments, or of all. The rest are generated.

        They are drawn again, tamer, while a wrong schedule might give the same results.
        """
        arguments, uses = function.args[: len(function.args) - len(known)], uses_of(function)
        narrowings = [*(_WIDENINGS if uses.shrinks_indices else ()), *_NARROWINGS]

        def attempt(draw: Draw) -> Oracle:
            while True:
                inputs = [
                    *drawn(arguments, uses, seed, replace(draw, narrowing=narrowings[0])),
                    *known,
                ]
                try:
                    return Oracle._at(function, evaluator, seed, inputs, uses.steep)
                except OutOfRange:
                    del narrowings[0]
                    if not (narrowings and uses.limits.keys() & set(arguments)):
                        raise

        best = attempt(Draw())
        draws = (
            (*_NEAR_ONE, *_SMALLER)
            if _blank(best.outputs) and not uses.steep
            else (*_SMALLER, *_NEAR_ONE)
        )
        for draw in draws if arguments else ():
            if min(best._strengths(), default=1) >= _SOUND:
                break
            other = attempt(draw)
            if _merit(other._strengths()) > 2 * _merit(best._strengths()):
                best = other
        return replace(best, steps=_steps(evaluator, best)) if _rounds_sums(function) else best

    def _strengths(self) -> list[float]:
        """For each output, from 0 to 1: how varied it is, and how little rounding blurs it."""
        blank, found = _blank(self.outputs), list[float]()
        for name, array in self.outputs.items():
            strength = 0 if name in blank else _variety(array)
            if strength and name in self.scales and array.size >= _FEW:
                strength = min(strength, 4 * _magnitude(array) / self.scales[name])
            found.append(strength)
        return found

    @staticmethod
    def _at(
        function: func.FuncOp, evaluator: Evaluator, seed: int, inputs: list[Array], steep: bool
    ) -> "Oracle":
        evaluation = evaluator(inputs)
        floats = {name: x for name, x in evaluation.outputs.items() if is_float(x.dtype)}
        scales = {name: _magnitude(array) for name, array in floats.items()}
        types = {element_of(value.type) for op in function.walk() for value in op.results}
        dtypes = [ELEMENTS[type] for type in types if type in ELEMENTS]
        dtypes += [array.dtype for array in floats.values()]
        dtypes = list(filter(is_float, dtypes))
        epsilon = max(map(epsilon_of, dtypes), default=0.0)
        amplifies = steep and floats and len(computes_in(function)) > 1
        if amplifies or any(
            array.size < _FEW or scales[name] < _SMALL for name, array in floats.items()
        ):
            # Sums may cancel, by chance or by design, and layers may amplify errors. Then what
            # counts is how far the result moves when the inputs move by a few roundings.
            generator, nudge = np.random.default_rng(seed), 4 * epsilon
            for _ in range(3 if any(array.size < _FEW for array in floats.values()) else 1):
                try:
                    moved = evaluator([_nudged(x, nudge, generator) for x in inputs]).outputs
                except OutOfRange:  # A float at the very edge of its bin.
                    continue
                for name, array in floats.items():
                    with np.errstate(invalid="ignore"):
                        scales[name] = max(scales[name], _magnitude(moved[name] - array) / nudge)
        # Halves are summed in a wider type, so their roundings do not grow with a sum's length.
        summing = max((epsilon_of(wide_dtype(dtype)) for dtype in dtypes), default=0.0)
        tolerance = _ROUNDINGS * summing * sqrt(max(evaluation.reduction_length, 4))
        tolerance = max(tolerance, 2 * epsilon)
        return Oracle(inputs, evaluation.outputs, scales, tolerance)

    @property
    def weakness(self) -> str | None:
        """Why passing the check would say little."""
        blank = [name for name in _blank(self.outputs) if name in self.scales]
        return (
            f"{blank[0]} is zero or not finite on the inputs: its check is weak" if blank else None
        )

    def mismatch(self, outputs: Mapping[str, Array]) -> str | None:
        """The first element that is wrong, in words."""
        for name, expected in self.outputs.items():
            if outputs[name].shape != expected.shape:
                return f"{name} has the shape {outputs[name].shape}, not {expected.shape}"
            found, wanted = outputs[name].reshape(-1), expected.reshape(-1)
            for start in range(0, wanted.size, _CHUNK):
                got, want = found[start : start + _CHUNK], wanted[start : start + _CHUNK]
                right = got == want
                if name in self.scales and not right.all():
                    slack = self.tolerance * self.scales[name]
                    got, want = (x.astype(wide_dtype(x.dtype), copy=False) for x in (got, want))
                    right = np.isclose(got, want, self.tolerance, slack, equal_nan=True)
                if self.steps.get(name) and not right.all():
                    right |= np.abs(got.astype(np.float64) - want) <= self.steps[name]
                if not right.all():
                    at = start + int(right.argmin())
                    index = [int(i) for i in np.unravel_index(at, expected.shape)]
                    return f"{name}{index} is {found[at]}, and should be {wanted[at]}"
        return None


def _rounds_sums(function: func.FuncOp) -> bool:
    """Then the order of a sum can tip a value to the next step, as in a quantized model."""
    has_summed = False
    for op in function.walk():
        has_summed |= isinstance(op, arith.AddfOp) and isinstance(op.parent_op(), Loop)
        if has_summed and op.name in _ROUNDING_OPS:
            return True
    return False


def _steps(evaluator: Evaluator, oracle: Oracle) -> dict[str, float]:
    """Twice the furthest that an output moves when all inputs move by the tolerance."""
    generator, steps = np.random.default_rng(0), dict.fromkeys(oracle.outputs, 0.0)
    for _ in range(3):
        with suppress(OutOfRange), np.errstate(invalid="ignore"):
            moved = evaluator(
                [_nudged(x, oracle.tolerance, generator) for x in oracle.inputs]
            ).outputs
            for name, array in oracle.outputs.items():
                jumps = np.abs(moved[name].astype(np.float64) - array)
                steps[name] = float(
                    2 * jumps.max(initial=steps[name] / 2, where=np.isfinite(jumps))
                )
    return steps


def _merit(strengths: Sequence[float]) -> float:
    return prod(min(strength, 2 * _SOUND) + 1e-3 for strength in strengths)


def _variety(array: Array) -> float:
    """The share of elements that are none of the few values at which functions saturate."""
    sample = np.ravel(array)[:: array.size // (1 << 16) | 1]
    if is_float(sample.dtype):
        finite = sample[np.isfinite(sample)].astype(np.float64)
        sample = np.round(finite / (_magnitude(finite) or 1) * 1000)
    counts = np.sort(np.unique(sample, return_counts=True)[1])
    common = 1 if sample.dtype.kind == "b" or sample.size < _FEW else 2
    return 1 - counts[-common:].sum() / sample.size if sample.size > 4 else 1


def _blank(outputs: Mapping[str, Array]) -> list[str]:
    """The outputs that are all zero, or mostly NaN and infinite."""
    return [n for n, x in outputs.items() if not x.any() or np.isfinite(x).mean() < 0.5]


def _magnitude(array: Array) -> float:
    sample = np.ravel(array)[:: array.size // _CHUNK + 1].astype(np.float64)
    finite = np.abs(sample[np.isfinite(sample)])
    return float(finite.mean()) if finite.size else 0.0


def _nudged(array: Array, nudge: float, generator: np.random.Generator) -> Array:
    if not is_float(array.dtype):
        return array
    signs = generator.integers(0, 2, array.shape, np.int8) * 2 - 1
    return np.asarray(array + array * signs * nudge, array.dtype)
