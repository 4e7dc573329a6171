"""Inputs for a program, the outputs that it must give, and how closely."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from math import sqrt

import numpy as np
from xdsl.dialects import func

from autosched.ir.dtypes import ELEMENTS, Array, element_of
from autosched.reference.evaluate import Evaluation, OutOfRange
from autosched.reference.inputs import random_inputs

Evaluator = Callable[[Sequence[Array]], Evaluation]

_ROUNDINGS = 8
"""The allowed error, in roundings for each square root of the reduction length."""
_FEW, _SMALL = 64, 1e-4
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Oracle:
    inputs: list[Array]
    outputs: dict[str, Array]
    scales: dict[str, float]
    """The typical size of each float output, against which cancelled sums are judged."""
    tolerance: float

    @staticmethod
    def of(
        function: func.FuncOp, evaluator: Evaluator, seed: int = 0, known: Sequence[Array] = ()
    ) -> "Oracle":
        """`known` holds the values of the last arguments, or of all. The rest are generated."""
        inputs, evaluation = _draw(function, evaluator, seed, known)
        floats = {name: x for name, x in evaluation.outputs.items() if x.dtype.kind == "f"}
        scales = {name: _magnitude(array) for name, array in floats.items()}
        types = {element_of(value.type) for op in function.walk() for value in op.results}
        dtypes = [ELEMENTS[type] for type in types if type in ELEMENTS]
        dtypes += [array.dtype for array in floats.values()]
        epsilon = max((float(np.finfo(d).eps) for d in dtypes if d.kind == "f"), default=0.0)
        if any(array.size < _FEW or scales[name] < _SMALL for name, array in floats.items()):
            # Sums may cancel, by chance or by design. Then what counts is how far the result
            # moves, and how much it is rounded, when the inputs move by a few roundings.
            generator, nudge = np.random.default_rng(seed), 4 * epsilon
            for _ in range(3 if any(array.size < _FEW for array in floats.values()) else 1):
                moved = evaluator([_nudged(array, nudge, generator) for array in inputs]).outputs
                for name, array in floats.items():
                    with np.errstate(invalid="ignore"):
                        scales[name] = max(scales[name], _magnitude(moved[name] - array) / nudge)
        tolerance = _ROUNDINGS * epsilon * sqrt(max(evaluation.reduction_length, 4))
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
                    right = np.isclose(got, want, self.tolerance, slack, equal_nan=True)
                if not right.all():
                    at = start + int(right.argmin())
                    index = [int(i) for i in np.unravel_index(at, expected.shape)]
                    return f"{name}{index} is {found[at]}, and should be {wanted[at]}"
        return None


def _draw(
    function: func.FuncOp, evaluator: Evaluator, seed: int, known: Sequence[Array]
) -> tuple[list[Array], Evaluation]:
    """Tamer inputs, if the usual ones give results that a wrong schedule would give too."""
    if len(known) == len(function.args):
        return list(known), evaluator(known)
    usual = _evaluate_in_range(function, evaluator, seed, None, known)
    tamer = (_evaluate_in_range(function, evaluator, seed, spread, known) for spread in (0.5, 0.01))
    return next((drawn for drawn in chain([usual], tamer) if not _blank(drawn[1].outputs)), usual)


def _blank(outputs: Mapping[str, Array]) -> list[str]:
    """The outputs that are all zero, or mostly NaN and infinite."""
    return [n for n, x in outputs.items() if not x.any() or np.isfinite(x).mean() < 0.5]


def _evaluate_in_range(
    function: func.FuncOp,
    evaluator: Evaluator,
    seed: int,
    spread: float | None,
    known: Sequence[Array],
) -> tuple[list[Array], Evaluation]:
    """With ever smaller indices, where the program computes its own from them."""
    for narrowing in (1, 2, 4, 16, 256):
        inputs = random_inputs(function, seed, narrowing, spread, known)
        with suppress(OutOfRange):
            return inputs, evaluator(inputs)
    inputs = random_inputs(function, seed, 1 << 62, spread, known)
    return inputs, evaluator(inputs)


def _magnitude(array: Array) -> float:
    sample = np.ravel(array)[:: array.size // _CHUNK + 1].astype(np.float64)
    finite = np.abs(sample[np.isfinite(sample)])
    return float(finite.mean()) if finite.size else 0.0


def _nudged(array: Array, nudge: float, generator: np.random.Generator) -> Array:
    if array.dtype.kind != "f":
        return array
    signs = generator.integers(0, 2, array.shape, np.int8) * 2 - 1
    return np.asarray(array + array * signs * nudge, array.dtype)
