"""The fused multiply-add on whole arrays, which numpy lacks.

The method is that of Boldo and Melquiond, "Emulation of FMA and correctly rounded sums: proved
algorithms using rounding to odd" (2008).
"""

from fractions import Fraction
from math import inf

import numpy as np

from autosched.ir.dtypes import Array, rounded

_SPLITTER = 2.0**27 + 1
_MOST_EXPONENT = 400
"""No step on doubles overflows or underflows while the factors' exponents stay within this."""


def fma(a: Array, b: Array, c: Array) -> Array:
    """Return `a * b + c`, rounded once to the operands' dtype.

    >>> x = np.float32(1 + 2**-12)
    >>> float(fma(x, x, -x * x)) == 2**-24
    True
    """
    with np.errstate(all="ignore"):
        x, y, z = np.broadcast_arrays(*(np.atleast_1d(v).astype(np.float64) for v in (a, b, c)))
        # A double holds the product of two narrower floats exactly.
        result = _on_doubles(x, y, z) if a.dtype == np.float64 else _sum_to_odd(x * y, z)
        return rounded(result, a.dtype).reshape(np.broadcast(a, b, c).shape)


def _on_doubles(a: Array, b: Array, c: Array) -> Array:
    product, product_error = _two_product(a, b)
    total, total_error = _two_sum(c, product)
    is_ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(is_ordinary, total + _sum_to_odd(total_error, product_error), total)
    result = np.where(is_ordinary & ~np.isfinite(c), c, result)
    exponents = np.maximum(np.abs(np.frexp(a)[1]), np.abs(np.frexp(b)[1]))
    extreme = is_ordinary & np.isfinite(c) & (exponents > _MOST_EXPONENT)
    result[extreme] = list(map(_by_fractions, a[extreme], b[extreme], c[extreme]))
    return result


def _by_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return inf if exact > 0 else -inf


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded sum, and what it lacks of the exact one."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded product, and what it lacks of the exact one."""
    product, (a_high, a_low), (b_high, b_low) = a * b, _split(a), _split(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _split(x: Array) -> tuple[Array, Array]:
    """Return two doubles of 26 bits each, whose sum is `x`."""
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high


def _sum_to_odd(a: Array, b: Array) -> Array:
    """An inexact sum takes its odd neighbour, so that rounding it again is right."""
    total, error = _two_sum(a, b)
    moves = np.isfinite(total) & (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(inf, error)), total)
