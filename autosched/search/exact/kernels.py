"""The best decisions of each kernel. Many placements give their leaves the same kernel."""

from collections.abc import Hashable
from functools import partial
from math import inf

from autosched.cost.compute_bound import ComputeBound
from autosched.search.exact.effort import Effort
from autosched.space.compute_space import ComputeSpace
from autosched.space.launches import Launches
from autosched.space.placements import Placement
from autosched.space.plan import Plan
from autosched.store.trial import Parameters

_LOOKUP_SECONDS, _PART_SECONDS = 3e-5, 2.5e-4
"""About what it takes to find a kernel, and for each of its parts, to bound or to price it."""
TIE = 1 - 1e-9
"""A price must be below this share of another to count as lower."""
_POINTS_AT_ONCE = 16
"""After so many points of one kernel, other placements get their turn."""
_NONE_LEFT = inf, None


class Kernels:
    def __init__(self, space: ComputeSpace, bound: ComputeBound) -> None:
        self._space, self._bound = space, bound
        self._options: dict[Hashable, list[Launches]] = {}
        self._plans: dict[Hashable, Plan] = {}
        self._kernels: dict[Hashable, _KernelSearch] = {}
        self._seconds = _PART_SECONDS * space.kernel.parts

    def _key(self, placement: Placement) -> Hashable:
        """Of the levels above a unit, the buffers see only which classes they split or pad."""
        pairs = zip(placement.spread, placement.tile, self._space.summary.classes, strict=False)
        marks = tuple((n > 1, n * size > model.extent) for n, size, model in pairs)
        return placement.tile, placement.factors[self._space.target.memory_level + 1 :], marks

    def options(
        self, placement: Placement, choices: tuple[bool, ...], effort: Effort
    ) -> list[Launches]:
        """Return the ways that fit a placement's memory. `choices` are share, combine and lock."""
        effort.spend(_LOOKUP_SECONDS)
        if (key := self._key(placement)) not in self._options:
            launches = self._space.launches
            self._options[key] = launches.of(launches.key_of(placement))
        return [x for x in self._options[key] if (x.share, x.combine, x.lock) == choices]

    def best_plan(
        self, placement: Placement, launches: Launches, room: float, effort: Effort
    ) -> tuple[Plan | None, float]:
        """Return the plan with the best kernel so far, if that kernel's price is under `room`.

        A bound follows on the kernels that are not yet priced, if one of them can win.
        """
        if room <= 0:
            return None, inf
        key = self._key(placement), self._space.kernel.context(placement), launches
        if key not in self._kernels:
            effort.spend(self._seconds)
            self._kernels[key] = _KernelSearch(self._space, self._bound, placement, launches)
        kernel = self._kernels[key]
        for _ in range(_POINTS_AT_ONCE):
            if kernel.open_bound >= room or (effort.is_spent and kernel.best is not None):
                break
            effort.spend(self._seconds)
            kernel.price_next()
        if kernel.best is None or kernel.price >= room:
            return None, kernel.open_bound
        if (key := (placement, launches, *kernel.best.values())) not in self._plans:
            effort.spend(self._seconds)
            self._plans[key] = self._space.plan_of(placement, launches, kernel.best)
        return self._plans[key], kernel.open_bound


class _KernelSearch:
    """Its points are priced in the order of their bounds, and only as far as they are asked for."""

    def __init__(
        self, space: ComputeSpace, bound: ComputeBound, placement: Placement, launches: Launches
    ) -> None:
        self._plan_of, self._bound = partial(space.plan_of, placement, launches), bound
        plan = space.placed(placement, launches)
        ranked = space.kernel_of(launches.lock).ranked(plan)
        self._ranked = ((x * plan.launches, point) for x, point in ranked)
        self.price, self._next = inf, next(self._ranked, _NONE_LEFT)
        self.best: Parameters | None = None

    @property
    def open_bound(self) -> float:
        """The bound of the next point, or infinity if no point can beat the best."""
        return self._next[0] if self._next[0] < self.price * TIE else inf

    def price_next(self) -> None:
        (_, point), self._next = self._next, next(self._ranked, _NONE_LEFT)
        price = inf if point is None else self._bound.kernel_price(self._plan_of(point))
        if price < self.price:
            self.price, self.best = price, point
