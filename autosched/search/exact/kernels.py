"""The best tile of each kernel. Many placements give their leaves the same kernel."""

from collections.abc import Hashable
from math import inf, prod

import numpy as np

from autosched.ir.dtypes import Shape
from autosched.objectives.floors.compute import ComputeFloor
from autosched.objectives.floors.tiles import tile_floors
from autosched.search.exact.effort import Effort
from autosched.space.compute_space import ComputeSpace
from autosched.space.launches import Launches
from autosched.space.placements import Placement
from autosched.space.plan import Plan

_LOOKUP_SECONDS, _LISTING_SECONDS, _PRICING_SECONDS = 3e-5, 1e-3, 1.5e-3
"""About what it takes to find a kernel, to bound all its tiles, and to price one."""


class Kernels:
    def __init__(self, space: ComputeSpace, floor: ComputeFloor) -> None:
        self._space, self._floor = space, floor
        self._options: dict[Hashable, list[Launches]] = {}
        self._plans: dict[tuple[Placement, Launches], Plan] = {}
        self._kernels: dict[Hashable, _Kernel] = {}

    def _key(self, placement: Placement) -> Hashable:
        """Of the levels above a unit, a kernel sees only which classes they split or pad."""
        pairs = zip(placement.spread, placement.tile, self._space.outline.classes, strict=False)
        marks = tuple((n > 1, n * size > model.extent) for n, size, model in pairs)
        return placement.tile, placement.factors[self._space.target.memory_level + 1 :], marks

    def options(
        self, placement: Placement, share: bool, combine: bool, effort: Effort
    ) -> list[Launches]:
        """Return the ways to run a placement that fit its memory."""
        effort.spend(_LOOKUP_SECONDS)
        if (key := self._key(placement)) not in self._options:
            launches = self._space.launches
            self._options[key] = launches.of(launches.summary(placement))
        return [x for x in self._options[key] if (x.share, x.combine) == (share, combine)]

    def best_plan(
        self, placement: Placement, launches: Launches, room: float, effort: Effort
    ) -> Plan | None:
        """Return the plan with the fastest tile, if its kernels take under `room` seconds."""
        if room <= 0:
            return None
        if (key := (self._key(placement), launches)) not in self._kernels:
            effort.spend(_LISTING_SECONDS)
            self._kernels[key] = _Kernel(self._space, self._floor, placement, launches)
        if (best := self._kernels[key].best(room, effort)) is None:
            return None
        if (placement, launches) not in self._plans:
            effort.spend(_PRICING_SECONDS)
            self._plans[placement, launches] = self._space.plan_of(placement, launches, *best)
        return self._plans[placement, launches]


class _Kernel:
    """Its tiles are priced in the order of their floors, and only as far as they are asked for."""

    def __init__(
        self, space: ComputeSpace, floor: ComputeFloor, placement: Placement, launches: Launches
    ) -> None:
        self._space, self._floor, self._placement, self._launches = (
            space,
            floor,
            placement,
            launches,
        )
        self._seconds, self._next = inf, 0
        self._best: tuple[Shape, int | None] | None = None
        shape = space.kernel_shape(space.launches.summary(placement), launches)
        plan = space.untiled_plan(placement, launches)
        if tiling := space.kernel.tiling(*shape):
            self._tiles = space.kernel.tiles(tiling)
            floors = tile_floors(plan, self._tiles, floor.instructions, floor.values)
        else:
            self._tiles = np.ones((int(space.kernel.fits(*shape)), len(plan.leaf)), np.int64)
            floors = {None: np.zeros(len(self._tiles))}
        self._staging, self._leaf, self._innermost = plan.staging, plan.leaf, list(floors)
        cycles = np.concatenate([np.broadcast_to(x, len(self._tiles)) for x in floors.values()])
        # Of tiles that may tie, the larger is tried first.
        self._order = len(cycles) - 1 - np.argsort(cycles[::-1], kind="stable")
        self._floors = floor.seconds(cycles[self._order] * prod(launches.host))

    def best(self, room: float, effort: Effort) -> tuple[Shape, int | None] | None:
        space, floors = self._space, self._floors
        while self._next < len(floors) and floors[self._next] < min(
            room, self._seconds * (1 - 1e-9)
        ):
            innermost, row = divmod(int(self._order[self._next]), len(self._tiles))
            option = tuple(self._tiles[row].tolist()), self._innermost[innermost]
            self._next += 1
            effort.spend(_PRICING_SECONDS)
            if space.kernel.fits_code(self._staging, self._leaf, option[0]):
                plan = space.plan_of(self._placement, self._launches, *option)
                if (seconds := self._floor.kernel_seconds(plan)) < self._seconds:
                    self._seconds, self._best = seconds, option
        return self._best if self._seconds < room else None
