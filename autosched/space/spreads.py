"""Over how many leaves one class can be spread, and how much of it a leaf then gets."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from math import isqrt

import numpy as np

from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Array
from autosched.targets.alignment import ceiling, round_up

MOST_GROWTH = 17 / 16
"""Rounding makes a leaf's share at most this many times as large."""
_SHORT, _SMOOTH = 256, 64
"""A share can be tiled if it is this short, or if no divisor is this many times the one before."""


@dataclass(frozen=True, eq=False)
class Spreads:
    """The arrays are indexed by a number of leaves."""

    extent: int
    tile: Array
    """A leaf's share, padding included."""
    busy: Array
    """The leaves with real work, or 0 where the class cannot be spread so."""

    @property
    def most(self) -> int:
        return len(self.busy) - 1

    @cached_property
    def has_multiple(self) -> Array:
        """Whether a number divides some spread that is allowed."""
        found, root = np.zeros(self.most + 1, np.bool_), isqrt(self.most)
        for n in range(1, root + 1):
            multiples = self.busy[::n] > 0
            found[n] |= multiples.any()
            found[: len(multiples)] |= multiples
        return found


@lru_cache(maxsize=256)
def spreads_of(
    extent: int,
    most: int,
    may_pad: bool,
    may_idle: bool = False,
    largest_tile: int | None = None,
    is_tiled: bool = True,
) -> Spreads:
    """Allow the divisors of a class up to `most`, and with padding any number.

    Unless it `may_idle`, a number is dropped if any way to factor it has a level that can give up
    a unit and leave each leaf's share as it is. The same work then runs on fewer units.
    """
    most = min(most, 2 * extent - 1 if may_pad else extent)
    leaves = np.maximum(np.arange(most + 1), 1)
    tile, allowed = ceiling(extent, leaves), extent % leaves == 0
    if may_pad:
        needed = ceiling(extent, tile)
        is_smooth = allowed.copy()
        is_smooth[allowed] = [_can_be_tiled(size) for size in tile[allowed].tolist()]
        tile = np.where(is_smooth | (not is_tiled), tile, _rounded(extent, tile, needed))
        allowed |= may_idle | (leaves - needed < leaves // _largest_primes(most)[: most + 1])
    allowed[0] = False
    allowed &= tile <= (largest_tile or tile)
    return Spreads(extent, tile, ceiling(extent, tile) * allowed)


def _can_be_tiled(size: int) -> bool:
    return size <= _SHORT or all(b <= a * _SMOOTH for a, b in pairwise(divisors(size)))


def _rounded(extent: int, size: Array, busy: Array) -> Array:
    """Grow shares by up to a sixteenth, to round sizes that leave few more leaves idle."""
    unit = 1 << np.log2(np.maximum(size // 16, 1)).astype(np.int64)
    while (too_coarse := ceiling(extent, round_up(size, unit)) < busy - busy // 64).any():
        unit = unit >> too_coarse
    return round_up(size, unit)


def _largest_primes(most: int) -> Array:
    return _sieve(1 << most.bit_length())


@cache
def _sieve(count: int) -> Array:
    """Return the largest prime factor of each number below `count`."""
    largest, rest = np.ones(count, np.int64), np.maximum(np.arange(count), 1)
    for prime in range(2, isqrt(count) + 1):
        power = prime if rest[prime] == prime else count
        while power < count:
            largest[power::power] = prime
            rest[power::power] //= prime
            power *= prime
    return np.maximum(largest, rest)
