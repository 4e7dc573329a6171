"""The fastest plans of one compute under the device estimate, by branch and bound.

A branch decides one level's factors for all classes, from the outermost level on. Whole arrays of
branches are bounded at once. Only what survives the last level is looked at singly.
"""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from math import inf, prod
from typing import NamedTuple

import numpy as np

from autosched.cost.compute_bound import ComputeBound, Neighbours
from autosched.ir.dtypes import Array, Shape
from autosched.search.exact.effort import Effort
from autosched.search.exact.kernels import TIE, Kernels
from autosched.space.compute_space import ComputeSpace
from autosched.space.host_plan import AnyPlan
from autosched.space.placements import Placement
from autosched.space.plan import Plan

FEW = 8
"""So many plans are priced in any case, to stand beside the best."""
_FIRST_BATCH, _LARGEST_BATCH = 2_000, 60_000
"""How many branches are bounded at once. Small batches reach a good plan sooner."""
_PLACEMENTS_AT_ONCE = 64


@dataclass
class Found:
    prices: dict[AnyPlan, float] = field(default_factory=dict[AnyPlan, float])
    bound: float = -inf
    """No plan has a lower price."""
    is_complete: bool = False
    """Whether it holds all that was asked for."""

    def best(self, count: int | None = None) -> list[AnyPlan]:
        return sorted(self.prices, key=self.prices.__getitem__)[:count]


class _Branches(NamedTuple):
    """Sorted by `total`. Once all levels are decided, each has its way to launch too."""

    total: Array
    outside: Array
    factors: Array
    share: Array
    combine: Array
    lock: Array

    def part(self, index: slice | Array) -> "_Branches":
        return _Branches(*(column[index] for column in self))


class ComputeSearch:
    def __init__(self, space: ComputeSpace, bound: ComputeBound) -> None:
        self.space, self.bound, self.kernels = space, bound, Kernels(space, bound)

    def root_bound(self, neighbours: Neighbours) -> float:
        """Return a quick bound of all plans."""
        return float(self.children(self._root, neighbours, inf).total.min(initial=inf))

    @property
    def _root(self) -> Array:
        return np.ones((1, 0, self.space.summary.outer), np.int64)

    def run(
        self, neighbours: Neighbours, effort: Effort, ceiling: float = inf, margin: float = 0
    ) -> Found:
        """Find all placements below `ceiling` that are within `margin` of the best.

        Each comes with its best kernel for each way to share, combine, lock and loop on the host.
        """
        run = _BestFirst(self, neighbours, effort, ceiling, margin)
        run.dive(self.children(self._root, neighbours, inf))
        return run.finish()

    def children(self, parents: Array, neighbours: Neighbours, limit: float) -> _Branches:
        """Decide the next level in all ways, and keep the branches that can be below `limit`."""
        factors = self.space.placements.extended(parents, self.space.fewest_leaves)
        columns: list[tuple[Array, ...]] = []
        for *choices, outside, total in self.bound.of_placements(factors, neighbours):
            kept = np.flatnonzero(total < limit)
            flags = (np.full(len(kept), flag) for flag in choices)
            columns.append((total[kept], outside[kept], factors[kept], *flags))
        branches = _Branches(*map(np.concatenate, zip(*columns, strict=True)))
        return branches.part(np.argsort(branches.total, kind="stable"))

    def plans_at(self, placement: Placement, neighbours: Neighbours, effort: Effort) -> list[Plan]:
        """Return the best plan of one placement, if it has any."""
        space = self.space
        options = space.options(space.launches.key_of(placement))
        fewest = min((prod(launches.host) for launches in options), default=1)
        plans = [
            plan
            for launches in options
            if prod(launches.host) == fewest
            and (plan := self.kernels.best_plan(placement, launches, inf, effort)[0])
        ]
        return sorted(plans, key=lambda plan: self.bound.price(plan, neighbours))[:1]


class _BestFirst:
    """Best first. Each branching is followed down to a few plans, which lower the limit early."""

    def __init__(
        self,
        search: ComputeSearch,
        neighbours: Neighbours,
        effort: Effort,
        ceiling: float,
        margin: float,
    ) -> None:
        self._search, self._neighbours, self._effort = search, neighbours, effort
        self._ceiling, self._margin, self._best = ceiling, margin, inf
        self._levels = len(search.space.target.hierarchy)
        self._heap: list[tuple[float, int, _Branches]] = []
        self._order, self._batch, self._found = count(), _FIRST_BATCH, Found()

    @property
    def _limit(self) -> float:
        best = self._best if len(self._found.prices) >= FEW else inf
        return min(self._ceiling, best + self._margin) * TIE

    def dive(self, branches: _Branches) -> None:
        """Take the first branches down to plans, and leave all the others on the heap."""
        branches = branches.part(slice(np.searchsorted(branches.total, self._limit)))
        if not len(branches.total):
            return
        level = branches.factors.shape[1]
        if level == self._levels:
            self._push(branches.part(slice(_PLACEMENTS_AT_ONCE, None)))
            self._push(self._try(branches.part(slice(_PLACEMENTS_AT_ONCE))))
            return
        width = len(self._search.space.placements.rows(level))
        taken = max(self._batch // max(width, 1), 1)
        self._push(branches.part(slice(taken, None)))
        parents = branches.factors[:taken]
        self._effort.spend_on_rows(len(parents) * width * parents.shape[2])
        self.dive(self._search.children(parents, self._neighbours, self._limit))

    def _push(self, branches: _Branches) -> None:
        if len(branches.total):
            heappush(self._heap, (float(branches.total[0]), next(self._order), branches))

    def _try(self, branches: _Branches) -> _Branches:
        """Price some placements, and return those that are not settled, with their new bounds."""
        totals = branches.total.copy()
        for number, row in enumerate(zip(*(column.tolist() for column in branches), strict=True)):
            if totals[number] >= self._limit or self._is_over:
                break
            totals[number] = max(self._try_one(*row[1:]), totals[number])
        order = np.argsort(totals, kind="stable")
        return branches._replace(total=totals).part(order[totals[order] < inf])

    def _try_one(self, outside: float, factors: list[Shape], *choices: bool) -> float:
        search, bound = self._search, inf
        placement = search.space.placements.placement(factors)
        for launches in search.kernels.options(placement, choices, self._effort):
            rest = outside + search.bound.more_launches(launches.host)
            room = self._limit - rest
            plan, open_bound = search.kernels.best_plan(placement, launches, room, self._effort)
            bound = min(bound, rest + open_bound if open_bound < room else inf)
            if plan and plan not in self._found.prices:
                self._found.prices[plan] = price = search.bound.price(plan, self._neighbours)
                self._best = min(self._best, price)
        return bound

    @property
    def _is_over(self) -> bool:
        """Without a ceiling, the search goes on past its effort until it has some plan."""
        return self._effort.is_spent and (bool(self._found.prices) or self._ceiling < inf)

    def finish(self) -> Found:
        heap, found = self._heap, self._found
        while heap and heap[0][0] < self._limit and not self._is_over:
            self._batch = min(2 * self._batch, _LARGEST_BATCH)
            self.dive(heappop(heap)[2])
        found.is_complete = (
            not heap or heap[0][0] >= min(self._ceiling, self._best + self._margin) * TIE
        )
        found.bound = min(self._best, self._ceiling, inf if found.is_complete else heap[0][0])
        return found
