"""The ways to spread a compute's classes over the levels of a target.

There can be billions, so none is listed. Tables over products of factors say which factors can
still lead to a placement.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Array, Shape
from autosched.space.settings import Space
from autosched.space.spreads import Spreads, spreads_of
from autosched.space.summary import ClassModel
from autosched.space.tree import EMPTY, Choice, Tree
from autosched.targets.batched import Batched
from autosched.targets.target import Target


class Placement(NamedTuple):
    factors: tuple[tuple[Batched, ...], ...]
    """For each level, the factor of each dimension and outer loop."""
    spread: tuple[Batched, ...]
    """Over how many leaves each is spread."""
    tile: tuple[Batched, ...]
    """How much of each a leaf gets, padding included."""
    busy: int
    """The leaves that have real work."""

    @property
    def units(self) -> tuple[int, ...]:
        return tuple(map(prod, self.factors))


class LevelLimits(NamedTuple):
    counts: tuple[int, ...]
    """How many of the level's units may be used in each unit above."""
    fewest: int
    most: int
    """These two bound the level's units in all."""
    barred: frozenset[int] = frozenset()
    """The classes that it may not spread. Nor may all the levels above it, or else all below."""


def is_allowed(factor: int, space: Space) -> bool:
    return space.factors == "any" or factor & (factor - 1) == 0


def can_spread(model: ClassModel, space: Space) -> bool:
    may_split = "split_reduction" in space.allow and (
        space.split_floats or not model.reorders_floats
    )
    return model.can_spread and model.extent > 1 and (model.kind == "parallel" or may_split)


def level_limits(target: Target, space: Space) -> list[LevelLimits]:
    limits: list[LevelLimits] = []
    for level, usable in zip(target.hierarchy, target.usable, strict=True):
        asked = [n for n in space.units.get(level.name, ()) if n <= level.count]
        counts = (n for n in sorted({*asked}) or range(1, level.count + 1) if is_allowed(n, space))
        limits.append(LevelLimits(tuple(counts), 1, usable))
    return limits


def placements_of(
    classes: Sequence[ClassModel], space: Space, levels: Sequence[LevelLimits]
) -> "Placements":
    """Computes of one shape share their tables."""
    spreads = (
        spreads_of(
            model.extent,
            _most_leaves(number, levels) if can_spread(model, space) else 1,
            model.can_pad and "pad" in space.allow,
            bool(space.units),
            None if model.can_loop_in_kernel or model.can_loop_on_host else 1,
            model.is_tiled,
        )
        for number, model in enumerate(classes)
    )
    return _placements(tuple(spreads), tuple(levels))


def _most_leaves(number: int, levels: Sequence[LevelLimits]) -> int:
    """Return over how many leaves the levels can spread a class."""
    if not any(number in level.barred for level in levels):
        return levels[-1].most
    return prod(max(x.counts, default=1) for x in levels if number not in x.barred)


class Placements:
    def __init__(self, spreads: Sequence[Spreads], levels: Sequence[LevelLimits]) -> None:
        """`spreads` has an entry for each dimension and outer loop."""
        self.spreads, self.levels = spreads, levels
        self.rows, self._counts = cache(self.rows), cache(self._counts)

    @cached_property
    def reachable(self) -> list[Array]:
        """For the machine and then each level, which numbers of its units can be in use in all."""
        found = [np.array([False, True])]
        for counts, fewest, most, _ in self.levels:
            totals = np.outer(np.flatnonzero(found[-1]), counts).ravel().astype(np.int64)
            found.append(np.zeros(most + 1, np.bool_))
            found[-1][totals[(fewest <= totals) & (totals <= most)]] = True
        return found

    @cached_property
    def _most_busy(self) -> list[Array]:
        """For each class, by the product of the spreads up to it, how many leaves the later
        classes can keep busy at most. It is 0 where no placement follows."""
        tables = [self.reachable[-1].astype(np.int32)]
        for spreads in reversed(self.spreads[1:]):
            later, table = tables[-1], np.zeros_like(tables[-1])
            for spread in np.flatnonzero(spreads.busy).tolist():
                own = later[::spread] * spreads.busy[spread]
                np.maximum(table[: len(own)], own, out=table[: len(own)], casting="unsafe")
            tables.append(table)
        return tables[::-1]

    def next_spreads(self, chosen: Shape, fewest: float) -> tuple[Array, Array]:
        """Return the spreads of the next class that can still keep `fewest` leaves busy, and the
        most that each can."""
        busy = prod(int(own.busy[n]) for own, n in zip(self.spreads, chosen, strict=False))
        own, later = self.spreads[len(chosen)].busy, self._most_busy[len(chosen)][:: prod(chosen)]
        most = busy * own[: len(later)] * later[: len(own)]
        options = np.flatnonzero(most >= max(fewest, 1))
        return options, most[options]

    def placement(self, factors: Sequence[Sequence[int]]) -> Placement:
        spread = tuple(map(prod, zip(*factors, strict=True)))
        pairs = list(zip(self.spreads, spread, strict=True))
        tile = tuple(int(own.tile[n]) for own, n in pairs)
        busy = prod(int(own.busy[n]) for own, n in pairs)
        return Placement(tuple(map(tuple, factors)), spread, tile, busy)

    def legal(self, factors: Sequence[Sequence[int]], fewest: float) -> Placement | None:
        """Return the placement with these factors, if there is one."""
        total, spread = 1, map(prod, zip(*factors, strict=True))
        for row, level in zip(factors, self.levels, strict=True):
            total *= prod(row)
            if any(row[n] > 1 for n in level.barred):
                return None
            if prod(row) not in level.counts or not level.fewest <= total <= level.most:
                return None
        if any(n > own.most for n, own in zip(spread, self.spreads, strict=True)):
            return None
        return found if (found := self.placement(factors)).busy >= fewest else None

    def rows(self, level: int) -> Array:
        """Return all factors that a level can give the classes, one way in each row."""
        counts = np.array(self.levels[level].counts, np.int64)
        rows = np.ones((1, 0), np.int64)
        for n, spreads in enumerate(self.spreads):
            most = 1 if n in self.levels[level].barred else spreads.most
            room = np.minimum(counts.max(initial=0) // rows.prod(1), most)
            factors = np.arange(room.sum()) - np.repeat(room.cumsum() - room, room) + 1
            rows = np.column_stack([np.repeat(rows, room, 0), factors])
            rows = rows[spreads.has_multiple[rows[:, -1]]]
        return rows[np.isin(rows.prod(1), counts)]

    def extended(self, factors: Array, fewest: float) -> Array:
        """Give each of some partial placements the next level's rows, as far as they lead on.

        Both arrays are indexed by placement, level and class.
        """
        level = factors.shape[1]
        rows, spread = self.rows(level), factors.prod(1)
        reachable, is_last = self.reachable[level + 1], level + 1 == len(self.levels)
        totals = np.outer(spread.prod(1), rows.prod(1))
        leads_on = (totals < len(reachable)) & reachable.take(totals, mode="clip")
        busy = 1
        for n, own in enumerate(self.spreads):
            leaves = np.outer(spread[:, n], rows[:, n])
            table = own.busy if is_last else own.has_multiple
            busy = busy * table.take(leaves, mode="clip") * (leaves <= own.most)
        parent, row = np.nonzero(leads_on & (busy >= (fewest if is_last else 1)))
        return np.concatenate([factors[parent], rows[row, None]], axis=1)

    def _counts(self, level: int, total: int) -> list[int]:
        """Return the units that a level can have in each unit above, if it has `total` in all."""
        above, counts = self.reachable[level], self.levels[level].counts
        ways = (n for n in divisors(total) if n <= counts[-1] and total // n < len(above))
        return [n for n in ways if above[total // n] and n in counts]

    def _factors(self, level: int, counts: Sequence[int], rest: Shape, row: Shape) -> list[int]:
        """Return the next class's factors with which a level's row can reach one of `counts`.

        `rest` holds what this level and those above it still have to spread of each class.
        """
        whole = self.levels[level - 1].barred if level else ()  # No later level takes these.
        barred = self.levels[level].barred
        after = [n for n in range(len(row) + 1, len(rest)) if n not in barred]
        taken = prod(row) * prod(rest[n] for n in after if n in whole)
        later = prod(rest[n] for n in after if n not in whole)
        left = [count // taken for count in counts if count % taken == 0]
        factors = [rest[len(row)]] if len(row) in whole else divisors(rest[len(row)])
        factors = [1] if len(row) in barred else factors
        return [f for f in factors if any(n % f == 0 and later % (n // f) == 0 for n in left)]

    def fullest_first(self, fewest: float = 1, chosen: Shape = ()) -> Iterator[Placement]:
        """Yield all placements, from one with the most busy leaves. The first classes get the
        outer levels, and the largest spreads that pad least."""
        if len(chosen) == len(self.spreads):
            if self.reachable[-1][prod(chosen)]:
                yield from map(self.placement, self._factorings(chosen, len(self.levels) - 1))
            return
        options, most = self.next_spreads(chosen, fewest)
        padded = options * self.spreads[len(chosen)].tile[options]
        for spread in options[np.lexsort((-options, padded, -most))].tolist():
            yield from self.fullest_first(fewest, (*chosen, spread))

    def sample(self, fewest: float, generator: random.Random) -> Placement | None:
        """Return a placement with at least `fewest` busy leaves, or None at a dead end."""
        chosen: Shape = ()
        for _ in self.spreads:
            options = self.next_spreads(chosen, fewest)[0]
            chosen += (int(generator.choices(options, (1 / options).tolist())[0]),)
        rest, rows = chosen, list[Shape]()
        for level in reversed(range(len(self.levels))):
            counts, row = self._counts(level, prod(rest)), tuple[int, ...]()
            for _ in rest:
                if not (factors := self._factors(level, counts, rest, row)):
                    return None
                row += (generator.choice(factors),)
            rest, rows = _less(rest, row), [row, *rows]
        return self.placement(rows)

    def _factorings(self, rest: Shape, level: int) -> Iterator[tuple[Shape, ...]]:
        """Yield the rows of a level and of those above it, with the inner ones fullest first."""
        if level < 0:
            yield ()
            return
        for count in reversed(self._counts(level, prod(rest))):
            for row in self._rows_of(level, count, rest, ()):
                yield from ((*rows, row) for rows in self._factorings(_less(rest, row), level - 1))

    def _rows_of(self, level: int, count: int, rest: Shape, row: Shape) -> Iterator[Shape]:
        if len(row) == len(rest):
            yield row
            return
        for factor in self._factors(level, [count], rest, row):
            yield from self._rows_of(level, count, rest, (*row, factor))

    def tree(
        self,
        names: Sequence[Sequence[str] | None],
        fewest: float,
        then: Callable[[Placement], Tree],
    ) -> Tree:
        """Decide each class's spread, and then its factors from the innermost level on.

        `names` holds each class's decisions in that order, or None if it has none.
        """

        def decide(
            number: int, role: int, options: list[int], under: Callable[[int], Tree]
        ) -> Tree:
            if (own := names[number]) is None:
                return under(options[0]) if options else EMPTY
            extent = self.spreads[number].extent
            plain = {n for n in options if extent % n == 0 or n & (n - 1) == 0}
            return Choice(own[role], [*options], lambda option: under(int(option)), plain)

        def spreading(chosen: Shape) -> Tree:
            if len(chosen) == len(names):
                return factoring(chosen, (), ()) if self.reachable[-1][prod(chosen)] else EMPTY
            options = self.next_spreads(chosen, fewest)[0].tolist()
            return decide(len(chosen), 0, options, lambda n: spreading((*chosen, n)))

        def factoring(rest: Shape, row: Shape, inner: tuple[Shape, ...]) -> Tree:
            if len(inner) == len(self.levels):
                return then(self.placement(inner))
            if len(row) == len(rest):
                return factoring(_less(rest, row), (), (row, *inner))
            level = len(self.levels) - 1 - len(inner)
            options = self._factors(level, self._counts(level, prod(rest)), rest, row)
            return decide(
                len(row), 1 + len(inner), options, lambda n: factoring(rest, (*row, n), inner)
            )

        return spreading(())


def _less(rest: Shape, row: Shape) -> Shape:
    return tuple(whole // factor for whole, factor in zip(rest, row, strict=True))


_placements = lru_cache(maxsize=128)(Placements)
