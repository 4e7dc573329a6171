"""The maximum and the minimum of floats as IEEE 754 defines them, where -0 is less than +0."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autosched.ir.dtypes import Array


def _equals_bitwise(x: Array, zero: float) -> Array:
    bits = f"u{x.itemsize}"
    return np.asarray(x.view(bits) == np.array(zero, x.dtype).view(bits))


@dataclass(frozen=True)
class Extremum:
    """Stands in for a ufunc of numpy, which may return either of two zeros."""

    ufunc: np.ufunc
    zero: float
    """The zero that wins against the other."""

    def __call__(self, a: Array, b: Array, out: Array | None = None) -> Array:
        result = np.asarray(self.ufunc(a, b))
        if (suspect := _equals_bitwise(result, -self.zero)).any():
            wins = _equals_bitwise(a, self.zero) | _equals_bitwise(b, self.zero)
            result[suspect & wins] = self.zero
        if out is None:
            return result
        np.copyto(out, result)
        return out

    def reduce(self, terms: Array, axis: tuple[int, ...], **options: Any) -> Array:
        result = np.asarray(self.ufunc.reduce(terms, axis, **options))
        if (suspect := _equals_bitwise(result, -self.zero)).any():
            wins = _equals_bitwise(terms, self.zero).any(axis)
            result[suspect & wins.reshape(result.shape)] = self.zero
        return result

    def accumulate(self, terms: Array, axis: int, **options: Any) -> Array:
        result = self.ufunc.accumulate(terms, axis, **options)
        if (suspect := _equals_bitwise(result, -self.zero)).any():
            wins = np.logical_or.accumulate(_equals_bitwise(terms, self.zero), axis)
            result[suspect & wins] = self.zero
        return result

    def at(self, target: Array, places: Array, terms: Array) -> None:
        wins = _equals_bitwise(target[places], self.zero) | _equals_bitwise(terms, self.zero)
        self.ufunc.at(target, places, terms)
        target[places[wins & (target[places] == 0)]] = self.zero


MAXIMUM, MINIMUM = Extremum(np.maximum, 0.0), Extremum(np.minimum, -0.0)
"""A NaN wins against any number."""
MAXNUM, MINNUM = Extremum(np.fmax, 0.0), Extremum(np.fmin, -0.0)
"""Any number wins against a NaN."""
