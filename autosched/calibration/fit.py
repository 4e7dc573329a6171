"""Least squares on the logarithms of times and constants."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import inf, log

import numpy as np
from scipy.optimize import least_squares

from autosched.calibration.observations import PHASES, Observation
from autosched.ir.dtypes import Array
from autosched.targets.constants import Values

_NOISE = {"scatter": 0.2, "kernel": 0.05, "gather": 0.2}
"""How far a measurement is expected to stray. One that strays further counts less."""
_DETERMINED = 0.5
"""A constant starts uncertain by a factor of e. The data determines it if that shrinks to this."""
_GUESS = 5
"""A guess starts uncertain by this power of e."""
_FOLDS = 10


@dataclass(frozen=True)
class Fit:
    values: Values
    determined: list[str]
    entangled: list[str]
    """These constants bear on the data, but too weakly, or only together with others."""


def fit(
    observations: Sequence[Observation],
    start: Values,
    free: Collection[str],
    guessed: Collection[str] = (),
) -> Fit:
    """Each constant is drawn weakly to where it starts, so one that the data leaves open stays.

    The `guessed` ones start from another machine's values, and are drawn far more weakly.
    """
    values, determined, entangled = dict(start), list[str](), list[str]()
    for phase in PHASES:  # No constant bears on two.
        rows = [o for o in observations if phase in o.seconds and o.time(phase, start) > 0]
        usual = _errors(rows, phase, start)
        names = [
            name
            for name in free
            if 0 < start[name] < inf
            and not np.allclose(_errors(rows, phase, {**start, name: 2 * start[name]}), usual)
        ]
        widths = np.array([_GUESS if name in guessed else 1 for name in names])
        solved = _solve(rows, phase, start, names, widths)
        for name, value, spread in zip(names, *solved, strict=True):
            values[name] = float(f"{value:.4g}")
            (determined if spread < _DETERMINED else entangled).append(name)
    return Fit(values, determined, entangled)


def _errors(rows: Iterable[Observation], phase: str, values: Values) -> Array:
    return np.array([log(row.time(phase, values) / row.seconds[phase]) for row in rows])


def _solve(
    rows: Sequence[Observation], phase: str, start: Values, names: Sequence[str], widths: Array
) -> tuple[Array, Array]:
    """Return the constants, and the standard deviations of their logarithms."""
    origin = np.array([start[name] for name in names])
    if not names:
        return origin, origin

    def residuals(x: Array) -> Array:
        values = {**start, **dict(zip(names, (origin * np.exp(x)).tolist(), strict=True))}
        errors = _errors(rows, phase, values) / _NOISE[phase]
        return np.concatenate([errors * np.sqrt(2 / (1 + np.hypot(1, errors))), x / widths])

    found = least_squares(residuals, np.zeros(len(names)), bounds=(-20, 20), ftol=1e-4)
    covariance = np.linalg.inv(found.jac.T @ found.jac)
    return origin * np.exp(found.x), np.sqrt(np.diag(covariance))


def held_out(
    observations: Sequence[Observation],
    start: Values,
    free: Collection[str],
    guessed: Collection[str] = (),
) -> list[dict[str, float]]:
    """Predict each row's times from a fit without it. A tenth is left out at a time."""
    order = random.Random(0).sample(range(len(observations)), len(observations))
    predicted: dict[int, dict[str, float]] = {}
    for left_out in ({*order[fold::_FOLDS]} for fold in range(min(_FOLDS, len(order)))):
        kept = [row for n, row in enumerate(observations) if n not in left_out]
        values = fit(kept, start, free, guessed).values
        predicted |= {n: observations[n].modelled(values) for n in left_out}
    return [predicted[n] for n in range(len(observations))]


def error_table(
    observations: Sequence[Observation], predicted: Sequence[dict[str, float]]
) -> dict[str, dict[str, float]]:
    """Return the rows of each phase that was measured, and their relative errors."""
    table: dict[str, dict[str, float]] = {}
    for phase in PHASES:
        pairs = zip(observations, predicted, strict=True)
        if errors := [abs(p[phase] / o.seconds[phase] - 1) for o, p in pairs if phase in o.seconds]:
            mean, median = float(np.mean(errors)), float(np.median(errors))
            table[phase] = {"rows": len(errors), "mean": mean, "median": median, "max": max(errors)}
    return table
