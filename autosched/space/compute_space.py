"""All legal plans of one compute on a target, as a decision tree."""

from collections.abc import Mapping
from functools import cache
from math import prod

from autosched.config.sections import Space
from autosched.ir.dtypes import Shape
from autosched.space.budget import Budget
from autosched.space.kernel_limits import KernelLimits, Sharing
from autosched.space.launches import Launches, LaunchOptions, PlacementSummary
from autosched.space.outline import Outline
from autosched.space.placements import Placement, can_spread, placements
from autosched.space.plan import Plan, leaf_sizes
from autosched.space.tiles import tiled_classes
from autosched.space.tree import DONE, Choice, Option, Tree, choice, trie
from autosched.store.trial import Parameters
from autosched.targets.target import Target

FILLED = 0.75
"""The share of the highest occupancy at which the machine counts as filled."""


class ComputeSpace:
    """Decides the placement, then sharing, combining and host loops, and then the staged tile."""

    def __init__(
        self,
        outline: Outline,
        target: Target,
        space: Space,
        budget: Budget,
        unfused_leaves: int = 0,
        operand_bits: int | None = None,
    ) -> None:
        """A fused compute's occupancy is held against `unfused_leaves`, which is the most that
        any of its members keeps busy."""
        self.outline, self.target, self.space, self.budget = outline, target, space, budget
        self._launches = LaunchOptions(outline, target, space, budget)
        self._kernel = KernelLimits(outline, target, space, budget, operand_bits)
        self._names = [model.name for model in outline.classes]
        self._spread = [n for n in range(outline.outer) if can_spread(outline.classes[n], space)]
        self._plans: dict[tuple[Option, ...], Plan] = {}
        self._options = cache(self._options)
        self._later_decisions = cache(self._later_decisions)
        self.placements = self._feasible_placements(unfused_leaves)
        self.most_leaves = max((placement.busy for placement in self.placements), default=0)
        roles = ["leaves", *(level.name for level in reversed(target.hierarchy))]
        self._decisions = [f"{self._names[n]}.{role}" for role in roles for n in self._spread]
        self._by_values = {self._values(placement): placement for placement in self.placements}
        rows = [
            (values, self._later_decisions(self._launches.summary(placement)))
            for values, placement in self._by_values.items()
        ]
        self.tree = trie(self._decisions, rows)

    def _values(self, placement: Placement) -> tuple[Option, ...]:
        """Return the options that a placement takes in `_decisions`."""
        rows = (placement.spread, *placement.factors[::-1])
        return tuple(row[n] for row in rows for n in self._spread)

    def _feasible_placements(self, unfused_leaves: int) -> list[Placement]:
        """Return those that fit and reach the minimum occupancy.

        That minimum is relative to the best placement that fits, so the search for placements
        starts from a full machine, and lowers its demand until it has found the best.
        """
        share = self.space.min_occupancy
        work = prod(self.outline.classes[n].extent for n in self._spread)
        fewest = share * max(min(self.target.leaves, work), unfused_leaves)
        while True:
            found = placements(
                self.outline, self.target, self.space, fewest, self.budget.placements
            )
            feasible = [p for p in found if self._options(self._launches.summary(p))]
            needed = share * max([unfused_leaves, *(placement.busy for placement in feasible)])
            if fewest <= max(needed, 1):
                return [placement for placement in feasible if placement.busy >= needed]
            fewest = needed or fewest / 4

    def _options(self, leaf: PlacementSummary) -> list[Launches]:
        """Return the ways to run a placement for which all limits hold."""
        options = self._launches.of(leaf)
        return [x for x in options if self._kernel.fits(*self._kernel_shape(leaf, x))]

    def _kernel_shape(
        self, leaf: PlacementSummary, launches: Launches
    ) -> tuple[Shape, Shape, Sharing]:
        sizes = leaf_sizes(self.outline, leaf.tile, launches.host)
        return sizes, leaf.units, leaf.sharing if launches.share else ()

    def _later_decisions(self, leaf: PlacementSummary) -> Tree:
        hosted = self._launches.hosted
        names = ["share", "combine", *(f"{self._names[n]}.host" for n in hosted)]
        rows = [
            ((x.share, x.combine, *(x.host[n] for n in hosted)), self._tile_decisions(leaf, x))
            for x in self._options(leaf)
        ]
        return trie(names, rows)

    def _tile_decisions(self, leaf: PlacementSummary, launches: Launches) -> Tree:
        sizes, units, sharing = self._kernel_shape(leaf, launches)
        if (tiling := self._kernel.tiling(sizes, units, sharing)) is None:
            return DONE
        staging, tiled = tiling.staging, tiled_classes(tiling.staging)

        def innermost_options(tile: Shape) -> list[str]:
            """A tile stays in the scratchpad while a loop runs that it does not move with."""
            looped = [self._names[n] for n in tiled if tile[n] < sizes[n]]
            if not looped:
                return [""]
            return looped if len(staging.nests) == 1 else looped[-1:]

        def expand() -> Mapping[Option, Tree]:
            rows = [
                (
                    [tile[n] for n in tiled],
                    choice("innermost", dict.fromkeys(innermost_options(tile), DONE)),
                )
                for tile in tiling.tiles
            ]
            style = "nests" if staging.nests and not staging.is_whole else "whole"
            return {style: trie([f"{self._names[n]}.tile" for n in tiled], rows)}

        return Choice("staging", sum(len(innermost_options(x)) for x in tiling.tiles), expand)

    def plan(self, point: Parameters) -> Plan:
        """Equal points give the same object, so that an estimate can remember its cost."""
        if (key := tuple(point.values())) not in self._plans:
            self._plans[key] = self._plan(point)
        return self._plans[key]

    def _plan(self, point: Parameters) -> Plan:
        placement = self._by_values[tuple(point[name] for name in self._decisions)]
        leaf, outer = self._launches.summary(placement), self._names[: self.outline.outer]
        host = tuple(int(point.get(f"{name}.host", 1)) for name in outer)
        launches = Launches(bool(point["share"]), bool(point["combine"]), host)
        sizes, units, sharing = self._kernel_shape(leaf, launches)
        tiling = self._kernel.tiling(sizes, units, sharing)
        staging = tiling.staging if tiling else None
        tile = tuple(int(point.get(f"{name}.tile", 1)) for name in self._names)
        innermost = point.get("innermost")
        return Plan(
            self.outline,
            self.target,
            placement,
            host,
            sharing=dict(sharing),
            combined=leaf.combined if launches.combine else None,
            staging=staging,
            tile=tile,
            innermost=self._names.index(str(innermost)) if innermost else None,
            room=self._kernel.room(units) if tiling else 0,
            unrolling=self._kernel.unrolling(staging, sizes, tile),
        )

    def placement_decisions(self, point: Parameters) -> Parameters:
        return {name: point[name] for name in self._decisions}

    def closest_placement(self, wanted: Parameters) -> Parameters:
        """Return the placement that makes the most of another compute's decisions for a class."""

        def likeness(values: tuple[Option, ...]) -> int:
            pairs = zip(self._decisions, values, strict=True)
            return sum(wanted.get(name, 1) == value for name, value in pairs)

        return dict(zip(self._decisions, max(self._by_values, key=likeness), strict=True))

    def baseline(self, share: bool = False) -> Parameters:
        """Return what a fair, fixed tiling pass would decide; with `share`, one that shares."""
        dims = self.outline.dims

        def preference(placement: Placement) -> tuple[object, ...]:
            """Split reductions least, then fill the machine, then pad least."""
            padded = prod(placement.tile) * prod(placement.spread)
            splits = prod(placement.spread[dims:])
            return -splits, placement.busy, -padded, placement.spread, placement.factors

        filling = (p for p in self.placements if p.busy >= FILLED * self.most_leaves)
        placement = max(filling, key=preference)
        leaf = self._launches.summary(placement)
        launches = min(
            self._options(leaf), key=lambda x: (prod(x.host), x.share != share, x.combine != share)
        )
        point: Parameters = dict(zip(self._decisions, self._values(placement), strict=True))
        point |= {"share": launches.share, "combine": launches.combine}
        point |= {f"{self._names[n]}.host": launches.host[n] for n in self._launches.hosted}
        sizes, units, sharing = self._kernel_shape(leaf, launches)
        if tiling := self._kernel.tiling(sizes, units, sharing):
            tile = max(tiling.tiles, key=lambda tile: (prod(tile), tile[::-1]))
            tiled = tiled_classes(tiling.staging)
            point |= {f"{self._names[n]}.tile": tile[n] for n in tiled}
            looped = [self._names[n] for n in tiled if tile[n] < sizes[n]]
            point["innermost"] = looped[-1] if looped else ""
        return point

    def why_empty(self) -> str:
        """Say which limit leaves the space empty."""
        return self._launches.why_not() or self._kernel.why_not()
