"""The ways to spread a compute's classes over the levels of a target."""

import random
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from heapq import nlargest
from itertools import pairwise
from math import prod
from typing import NamedTuple, TypeVar

from autosched.config.sections import Space
from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Shape
from autosched.space.outline import ClassModel, Outline
from autosched.targets.target import Target

_SHORT, _SMOOTH = 256, 64
"""A share can be tiled if it is this short, or if no divisor is this many times the one before."""
_ALWAYS_KEPT = 8
_BUSY_SHARE = 1 / 3
"""Leaves take turns on one pipeline, so this share of a unit's leaves may keep it busy."""

T = TypeVar("T")
_Partial = tuple[tuple[Shape, ...], Shape]
"""The `factors` and the `spread` of a placement whose outer levels are still open."""
_Merit = tuple[float, ...]


class Placement(NamedTuple):
    factors: tuple[tuple[int, ...], ...]
    """For each level, the factor of each dimension and outer loop."""
    spread: tuple[int, ...]
    """Over how many leaves each is spread."""
    tile: tuple[int, ...]
    """How much of each a leaf gets, padding included."""
    busy: int
    """The leaves that have real work."""

    @property
    def units(self) -> tuple[int, ...]:
        return tuple(map(prod, self.factors))


def is_allowed(factor: int, space: Space) -> bool:
    return space.factors == "any" or factor & (factor - 1) == 0


def placements(
    outline: Outline, target: Target, space: Space, fewest: float, kept: int
) -> list[Placement]:
    """Return those in which at least `fewest` leaves have real work.

    Past `kept`, the plainest, the most tightly packed and a fixed sample stand for them all.
    """
    classes = outline.classes[: outline.outer]
    spreadable = [number for number, c in enumerate(classes) if can_spread(c, space)]
    ones = (1,) * len(classes)
    merits: list[Callable[[_Partial], _Merit]] = [
        lambda placement: _plainness(placement, classes, target),
        lambda placement: (_packing(placement[0], target),),
    ]
    states: list[_Partial] = [((), ones)]
    for number in reversed(range(len(target.hierarchy))):
        level, above = target.hierarchy[number], prod(target.counts[:number])
        allowed = [n for n in space.units.get(level.name, ()) if n <= level.count]
        most, fills = max(allowed, default=level.count), tuple(allowed or [level.count])
        states = [((ones, *factors), spread) for factors, spread in states]
        for position, chosen in enumerate(spreadable):
            grown = []
            for (here, *below), spread in states:
                room = most // prod(here)
                later = prod(-(-classes[n].extent // spread[n]) for n in spreadable[position + 1 :])
                for factor in _factors(
                    classes[chosen], spread[chosen], fills, "pad" in space.allow
                ):
                    reach = factor * min(room // factor, 2 * later if later > 1 else 1)
                    if (
                        factor <= room
                        and prod(spread) * reach * above >= fewest
                        and is_allowed(factor, space)
                    ):
                        factors = (_with(here, chosen, factor), *below)
                        grown.append((factors, _with(spread, chosen, spread[chosen] * factor)))
            states = _sampled(grown, 8 * kept, merits)
        states = [state for state in states if not allowed or prod(state[0][0]) in allowed]
    found = (_placement(classes, factors, spread, space) for factors, spread in states)
    enough = [placement for placement in found if placement.busy >= fewest]
    enough.sort(key=lambda p: (p.busy, p.spread))
    return _sampled(enough, kept, [lambda p, merit=merit: merit(p[:2]) for merit in merits])


def can_spread(model: ClassModel, space: Space) -> bool:
    may_split = "split_reduction" in space.allow and (
        space.split_floats or not model.reorders_floats
    )
    return model.can_spread and model.extent > 1 and (model.kind == "parallel" or may_split)


def _with(values: tuple[int, ...], position: int, value: int) -> tuple[int, ...]:
    return (*values[:position], value, *values[position + 1 :])


def _packing(factors: Sequence[Shape], target: Target) -> float:
    """Return the used share of the units that a placement occupies, below the outermost level."""
    inner = list(zip(reversed(factors), reversed(target.counts[1:]), strict=False))
    return prod(prod(row) / count for row, count in inner)


def _plainness(placement: _Partial, classes: Sequence[ClassModel], target: Target) -> _Merit:
    """Prefer what a programmer would write: full units, no padding, and few parts of classes."""
    factors, spread = placement
    leaves = min(prod(factors[-1]) / target.counts[-1], _BUSY_SHARE)
    between = zip(reversed(factors[:-1]), reversed(target.counts[1:-1]), strict=False)
    filled = leaves * prod(prod(row) / count for row, count in between)
    padded = sum(model.extent % n > 0 for model, n in zip(classes, spread, strict=True))
    parts = [classes[n] for row in factors for n, factor in enumerate(row) if factor > 1]
    return filled, -padded, -len(parts) - sum(model.kind != "parallel" for model in parts)


def _sampled(items: list[T], most: int, merits: Sequence[Callable[[T], _Merit]]) -> list[T]:
    """Keep `most` items: a fifth at random, and an equal share of the rest by each merit.

    The last few always stay, since they give the first classes the largest factors.
    """
    if len(items) <= most:
        return items
    count = len(items) - _ALWAYS_KEPT
    order = random.Random(0).sample(range(count), count)
    kept, rest = order[: most // 5], order[most // 5 :]
    share = (most - _ALWAYS_KEPT - len(kept)) // len(merits)
    for merit in merits:
        ranked = set(nlargest(share, rest, key=lambda n, merit=merit: merit(items[n])))
        kept, rest = [*kept, *ranked], [n for n in rest if n not in ranked]
    return [items[n] for n in sorted(kept)] + items[count:]


@lru_cache(maxsize=1 << 14)
def _factors(model: ClassModel, spread: int, fills: Sequence[int], may_pad: bool) -> list[int]:
    """Return the factors that divide the rest of a class, and with padding those of a level."""
    left, most = -(-model.extent // spread), max(fills)
    factors = {n for n in range(1, min(left, most) + 1) if model.extent % (spread * n) == 0} | {1}
    if may_pad and model.can_pad:
        factors |= {n for count in fills for n in divisors(count) if n < 2 * left and left > 1}
        factors |= {left} if left <= most else set()
    return sorted(factors)


def _placement(
    classes: Sequence[ClassModel],
    factors: tuple[tuple[int, ...], ...],
    spread: tuple[int, ...],
    space: Space,
) -> Placement:
    tile = tuple(
        _leaf_tile(model.extent, leaves, model.can_pad and "pad" in space.allow)
        for model, leaves in zip(classes, spread, strict=True)
    )
    busy = prod(-(-model.extent // size) for model, size in zip(classes, tile, strict=True))
    return Placement(factors, spread, tile, busy)


@cache
def _leaf_tile(extent: int, leaves: int, may_pad: bool) -> int:
    """Return a leaf's share, grown to a round size if it is padded anyway or cannot be tiled."""
    size = -(-extent // leaves)
    steps = divisors(size)
    tileable = size <= _SHORT or all(b <= a * _SMOOTH for a, b in pairwise(steps))
    if not may_pad or (size * leaves == extent and tileable):
        return size
    busy, unit = -(-extent // size), 1 << max((size // 16).bit_length() - 1, 0)
    while -(-extent // (size + -size % unit)) < busy - busy // 64:
        unit //= 2
    return size + -size % unit
