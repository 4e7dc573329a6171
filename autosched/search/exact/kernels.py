"""The best tile of each kernel. Many placements give their leaves the same kernel."""

from collections.abc import Hashable
from math import inf, prod

import numpy as np

from autosched.cost.compute_bound import ComputeBound
from autosched.ir.dtypes import Shape
from autosched.machines.upmem.cost.tile_bound import tile_bounds
from autosched.search.exact.effort import Effort
from autosched.space.compute_space import ComputeSpace
from autosched.space.launches import Launches
from autosched.space.placements import Placement
from autosched.space.plan import Plan

_LOOKUP_SECONDS, _OPERAND_SECONDS = 3e-5, 2.5e-4
"""About what it takes to find a kernel, and for each operand and tile, to bound or to price it."""
TIE = 1 - 1e-9
"""A time must be below this share of another to count as lower."""
_TILES_AT_ONCE = 16
"""After so many tiles of one kernel, other placements get their turn."""


class Kernels:
    def __init__(self, space: ComputeSpace, bound: ComputeBound) -> None:
        self._space, self._bound = space, bound
        self._options: dict[Hashable, list[Launches]] = {}
        self._plans: dict[Hashable, Plan] = {}
        self._kernels: dict[Hashable, _KernelSearch] = {}
        summary = space.summary
        self._seconds = _OPERAND_SECONDS * (len(summary.buffers) + len(summary.stagings[-1].tiles))

    def _key(self, placement: Placement) -> Hashable:
        """Of the levels above a unit, a kernel sees only which classes they split or pad."""
        pairs = zip(placement.spread, placement.tile, self._space.summary.classes, strict=False)
        marks = tuple((n > 1, n * size > model.extent) for n, size, model in pairs)
        return placement.tile, placement.factors[self._space.target.memory_level + 1 :], marks

    def options(
        self, placement: Placement, share: bool, combine: bool, effort: Effort
    ) -> list[Launches]:
        """Return the ways to run a placement that fit its memory."""
        effort.spend(_LOOKUP_SECONDS)
        if (key := self._key(placement)) not in self._options:
            launches = self._space.launches
            self._options[key] = launches.of(launches.key_of(placement))
        return [x for x in self._options[key] if (x.share, x.combine) == (share, combine)]

    def best_plan(
        self, placement: Placement, launches: Launches, room: float, effort: Effort
    ) -> tuple[Plan | None, float]:
        """Return the plan with the fastest tile so far, if its kernels take under `room` seconds.

        The seconds follow that a tile which is not yet priced takes at least, if it can be better.
        """
        if room <= 0:
            return None, inf
        if (key := (self._key(placement), launches)) not in self._kernels:
            effort.spend(self._seconds)
            self._kernels[key] = _KernelSearch(self._space, self._bound, placement, launches)
        kernel = self._kernels[key]
        for _ in range(_TILES_AT_ONCE):
            if kernel.open_bound >= room or (effort.is_spent and kernel.best):
                break
            effort.spend(self._seconds)
            kernel.price_next()
        if kernel.best is None or kernel.seconds >= room:
            return None, kernel.open_bound
        if (key := (placement, launches, *kernel.best)) not in self._plans:
            effort.spend(self._seconds)
            self._plans[key] = self._space.plan_of(*key)
        return self._plans[key], kernel.open_bound


class _KernelSearch:
    """Its tiles are priced in the order of their bounds, and only as far as they are asked for."""

    def __init__(
        self, space: ComputeSpace, bound: ComputeBound, placement: Placement, launches: Launches
    ) -> None:
        self._space, self._bound, self._placement, self._launches = (
            space,
            bound,
            placement,
            launches,
        )
        self.seconds, self._next = inf, 0
        self.best: tuple[Shape, int | None] | None = None
        shape = space.kernel_shape(space.launches.key_of(placement), launches)
        plan = space.untiled_plan(placement, launches)
        if tiling := space.kernel.tiling(*shape):
            self._tiles = space.kernel.tiles(tiling)
            bounds = tile_bounds(plan, self._tiles, bound.instructions, bound.values)
        else:
            self._tiles = np.ones((int(space.kernel.fits(*shape)), len(plan.leaf)), np.int64)
            bounds = {None: np.zeros(len(self._tiles))}
        self._staging, self._leaf, self._innermost = plan.staging, plan.leaf, list(bounds)
        cycles = np.concatenate([np.broadcast_to(x, len(self._tiles)) for x in bounds.values()])
        # Of tiles that may tie, the larger is tried first.
        self._order = len(cycles) - 1 - np.argsort(cycles[::-1], kind="stable")
        self._bounds = bound.seconds(cycles[self._order] * prod(launches.host))

    @property
    def open_bound(self) -> float:
        """The bound of the next tile, or infinity if no tile can beat the best."""
        bound = self._bounds[self._next] if self._next < len(self._bounds) else inf
        return float(bound) if bound < self.seconds * TIE else inf

    def price_next(self) -> None:
        innermost, row = divmod(int(self._order[self._next]), len(self._tiles))
        option = tuple(self._tiles[row].tolist()), self._innermost[innermost]
        self._next += 1
        if self._space.kernel.fits_code(self._staging, self._leaf, option[0]):
            plan = self._space.plan_of(self._placement, self._launches, *option)
            if (seconds := self._bound.kernel_seconds(plan)) < self.seconds:
                self.seconds, self.best = seconds, option
