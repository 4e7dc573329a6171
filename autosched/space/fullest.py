"""The placement that keeps the most leaves busy, of those that fit."""

import random
from collections.abc import Callable, Iterator
from itertools import islice
from math import prod

from autosched.space.placements import Placement, Placements

FILLED = 0.75
"""The share of the highest occupancy at which the machine counts as filled."""
_TRIED_IN_ORDER, _TRIED_AT_RANDOM = 400, 24

Fits = Callable[[Placement], bool]


def fullest_that_fits(placements: Placements, fits: Fits, fewest: float = 1) -> Placement | None:
    """If the very fullest does not fit, a limited number of others is tried."""
    found = None
    for number, placement in enumerate(_to_try(placements, fewest)):
        if (found is None or placement.busy > found.busy) and fits(placement):
            found = placement
            if number == 0:
                break
    return found


def _to_try(placements: Placements, fewest: float) -> Iterator[Placement]:
    """Yield the fullest placements, and where there are more, samples of ever emptier ones."""
    ordered = placements.fullest_first(fewest)
    yield from islice(ordered, _TRIED_IN_ORDER)
    if following := next(ordered, None):
        generator, busy = random.Random(0), float(following.busy)
        while busy >= fewest:
            busy /= 2
            least = max(busy, fewest)
            samples = (placements.sample(least, generator) for _ in range(_TRIED_AT_RANDOM))
            yield from filter(None, samples)


def for_sharing(placements: Placements, fullest: Placement, fits: Fits) -> Placement:
    """Give the innermost level to one class, if that keeps as many leaves busy and pads no more.

    The inputs that do not move with that class can then be shared.
    """
    padded = prod(fullest.spread) * prod(fullest.tile)
    for found in islice(placements.fullest_first(fullest.busy), _TRIED_IN_ORDER):
        has_one_class = sum(factor > 1 for factor in found.factors[-1]) <= 1
        if has_one_class and prod(found.spread) * prod(found.tile) <= padded and fits(found):
            return found
    return fullest
