"""All legal plans of one compute on a target, as a decision tree."""

from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from math import ceil, prod

from autosched.config.sections import Space
from autosched.ir.dtypes import Shape
from autosched.machines.upmem.space.kernel_space import KernelLimits, Sharing
from autosched.machines.upmem.space.tiles import tiled_classes
from autosched.space.budget import Budget
from autosched.space.footprints import footprint
from autosched.space.fullest import FILLED, for_sharing, fullest_that_fits
from autosched.space.launches import Launches, LaunchOptions, PlacementKey
from autosched.space.placements import (
    LevelLimits,
    Placement,
    can_spread,
    level_limits,
    placements_of,
)
from autosched.space.plan import Plan, leaf_sizes
from autosched.space.summary import KernelSummary, Staging
from autosched.space.tree import (
    DONE,
    EMPTY,
    Choice,
    Option,
    Tree,
    choice,
    estimated_size,
    nearest,
    trie,
)
from autosched.store.trial import Parameters
from autosched.targets.target import Target

_COUNTED_ALONE, _COUNTED_AMONG_SEVERAL = 1500, 200
"""With more placements than this, the size of a compute's space is estimated."""
_COUNTED_TILE_BY_TILE = 4
"""The same for a kernel whose code may not fit, so that each of its tiles must be tried."""


class ComputeSpace:
    """Decides the placement, then sharing, combining and host loops, and then the staged tile."""

    def __init__(
        self,
        summary: KernelSummary,
        target: Target,
        space: Space,
        budget: Budget,
        unfused_leaves: int = 0,
        operand_bits: int | None = None,
    ) -> None:
        """A fused compute's occupancy is held against `unfused_leaves`, which is the most that
        any of its members keeps busy."""
        self.summary, self.target, self.space, self.budget = summary, target, space, budget
        self.launches = LaunchOptions(summary, target, space, budget)
        self.kernel = KernelLimits(summary, target, space, budget, operand_bits)
        self._names = [model.name for model in summary.classes]
        self._classes = summary.classes[: summary.outer]
        self._spread = [n for n, model in enumerate(self._classes) if can_spread(model, space)]
        self._roles = ["leaves", *(level.name for level in reversed(target.hierarchy))]
        self._plans: dict[tuple[Option, ...], Plan] = {}
        self.options = lru_cache(maxsize=4096)(self.options)
        self._later_decisions = lru_cache(maxsize=4096)(self._later_decisions)
        self.placements = placements_of(self._classes, space, self._level_limits())
        self.fullest = fullest_that_fits(self.placements, self.fits)
        self.most_leaves = self.fullest.busy if self.fullest else 0
        self.fewest_leaves = max(space.min_occupancy * max(self.most_leaves, unfused_leaves), 1)
        self.is_empty = self.most_leaves < self.fewest_leaves

    def _level_limits(self) -> list[LevelLimits]:
        """Leave out the counts of units at which nothing can fit, so that few walks end dead."""
        target, limits = self.target, level_limits(self.target, self.space)
        extents = [model.extent for model in self.summary.classes]
        resident = (buffer for buffer in self.summary.buffers if buffer.is_resident)
        size = sum(footprint(buffer, extents) * buffer.itemsize for buffer in resident)
        fewest = ceil(size / self.budget.memory) if size and self.budget.memory else 1
        limits[target.memory_level] = limits[target.memory_level]._replace(fewest=fewest)
        counts = list(limits[-1].counts)
        while len(counts) > 1 and not self._may_share_scratchpad(counts[-1]):
            counts.pop()
        return [*limits[:-1], limits[-1]._replace(counts=tuple(counts))]

    def _may_share_scratchpad(self, leaves: int) -> bool:
        """Whether so many leaves have room for their smallest tiles, with all inputs shared."""
        summary, level = self.summary, self.target.scratchpad_level
        if level is None or not self.target.reach(level):
            return True
        units = (*[1] * (len(self.target.counts) - 1), leaves)
        inputs = tuple((buffer.input, 1) for buffer in summary.buffers if buffer.input is not None)
        ones = (1,) * summary.outer
        shares = (tuple(min(model.extent, most) for model in self._classes) for most in (1, 2))
        return any(self.kernel.fits(leaf_sizes(summary, x, ones), units, inputs) for x in shares)

    def fits(self, placement: Placement) -> bool:
        return bool(self.options(self.launches.key_of(placement)))

    def options(self, leaf: PlacementKey) -> list[Launches]:
        """Return the ways to run a placement for which all limits hold."""
        return [x for x in self.launches.of(leaf) if self.kernel.fits(*self.kernel_shape(leaf, x))]

    def kernel_shape(self, leaf: PlacementKey, launches: Launches) -> tuple[Shape, Shape, Sharing]:
        sizes = leaf_sizes(self.summary, leaf.tile, launches.host)
        return sizes, leaf.units, leaf.sharing if launches.share else ()

    @cached_property
    def tree(self) -> Tree:
        names = [
            [f"{name}.{role}" for role in self._roles] if n in self._spread else None
            for n, name in enumerate(self._names[: self.summary.outer])
        ]
        tree = self.placements.tree(
            names, self.fewest_leaves, lambda x: self._later_decisions(self.launches.key_of(x))
        )
        if not isinstance(tree, Choice):
            return tree
        return Choice(tree.name, tree.options, tree.under, tree.plain, lambda: self._size(tree))

    @cached_property
    def is_counted(self) -> bool:
        """Whether the tree's size is exact, and not an estimate."""
        most = _COUNTED_AMONG_SEVERAL if self.budget.shares_binary else _COUNTED_ALONE
        if not all(map(self.kernel.is_small, self.summary.stagings)):
            most = _COUNTED_TILE_BY_TILE
        return not any(islice(self.placements.fullest_first(self.fewest_leaves), most, None))

    def _size(self, tree: Tree) -> int:
        if self.is_counted:
            return tree.size
        return max(estimated_size(tree, 8 if self.budget.shares_binary else 48), 1)

    def _later_decisions(self, leaf: PlacementKey) -> Tree:
        hosted = self.launches.hosted
        names = ["share", "combine", *(f"{self._names[n]}.host" for n in hosted)]
        rows = {(x.share, x.combine, *(x.host[n] for n in hosted)): x for x in self.options(leaf)}
        return trie(names, list(rows), lambda row: self._tile_decisions(leaf, rows[row]))  # pyright: ignore[reportArgumentType]

    def _tile_decisions(self, leaf: PlacementKey, launches: Launches) -> Tree:
        sizes, units, sharing = self.kernel_shape(leaf, launches)
        if (tiling := self.kernel.tiling(sizes, units, sharing)) is None:
            return DONE
        staging, tiled, tiles = (
            tiling.staging,
            tiled_classes(tiling.staging),
            self.kernel.tiles(tiling),
        )

        def expand(_: Option) -> Tree:
            rows = {tuple(tile[n] for n in tiled): tuple(tile) for tile in tiles.tolist()}
            names = [f"{self._names[n]}.tile" for n in tiled]
            return trie(names, list(rows), lambda row: innermost(rows[row]))

        def innermost(tile: Shape) -> Tree:
            if not self.kernel.fits_code(staging, sizes, tile):
                return EMPTY
            options = map(self._name_of, innermost_options(staging, sizes, tile))
            return choice("innermost", dict.fromkeys(options, DONE))

        def count() -> int:
            looped = (tiles[:, tiled] < [sizes[n] for n in tiled]).sum(1)
            return int(looped.clip(1).sum()) if len(staging.nests) == 1 else len(tiles)

        is_quick = self.kernel.is_small(staging) or not self.is_counted
        return Choice("staging", [_style(staging)], expand, count=count if is_quick else None)

    def _name_of(self, number: int | None) -> str:
        return "" if number is None else self._names[number]

    def plan(self, point: Parameters) -> Plan:
        """Equal points give the same object, so that an estimate can remember its cost."""
        if (key := tuple(point.values())) not in self._plans:
            outer = self._names[: self.summary.outer]
            roles = self._roles[:0:-1]
            factors = [[int(point.get(f"{name}.{role}", 1)) for name in outer] for role in roles]
            host = tuple(int(point.get(f"{name}.host", 1)) for name in outer)
            innermost = point.get("innermost")
            self._plans[key] = self.plan_of(
                self.placements.placement(factors),
                Launches(bool(point["share"]), bool(point["combine"]), host),
                tuple(int(point.get(f"{name}.tile", 1)) for name in self._names),
                self._names.index(str(innermost)) if innermost else None,
            )
        return self._plans[key]

    def plan_of(
        self, placement: Placement, launches: Launches, tile: Shape, innermost: int | None
    ) -> Plan:
        plan = self.untiled_plan(placement, launches)
        unrolling = self.kernel.unrolling(plan.staging, plan.leaf, tile)
        return replace(plan, tile=tile, innermost=innermost, unrolling=unrolling)

    def untiled_plan(self, placement: Placement, launches: Launches) -> Plan:
        leaf = self.launches.key_of(placement)
        sizes, units, sharing = self.kernel_shape(leaf, launches)
        tiling = self.kernel.tiling(sizes, units, sharing)
        return Plan(
            self.summary,
            self.target,
            placement,
            launches.host,
            sharing=dict(sharing),
            combined=leaf.combined if launches.combine else None,
            staging=tiling.staging if tiling else None,
            room=self.kernel.room(units) if tiling else 0,
        )

    def point_of(self, plan: Plan) -> Parameters:
        """Return the decisions that give a plan, in the tree's order."""
        rows, point = (plan.placement.spread, *plan.placement.factors[::-1]), Parameters()
        for role, row in zip(self._roles, rows, strict=True):
            point |= {f"{self._names[n]}.{role}": row[n] for n in self._spread}
        point |= {"share": bool(plan.sharing), "combine": plan.combined is not None}
        point |= {f"{self._names[n]}.host": plan.host[n] for n in self.launches.hosted}
        if plan.staging:
            point["staging"] = _style(plan.staging)
            point |= {f"{self._names[n]}.tile": plan.tile[n] for n in tiled_classes(plan.staging)}
            point["innermost"] = self._name_of(plan.innermost)
        return point

    def placement_decisions(self, point: Parameters) -> Parameters:
        names = (f"{self._names[n]}.{role}" for role in self._roles for n in self._spread)
        return {name: point[name] for name in names}

    def placement_like(self, other: Plan) -> Placement | None:
        """Return the placement that gives each class the factors that another plan gives it."""
        theirs = {
            model.name: n for n, model in enumerate(other.summary.classes[: other.summary.outer])
        }
        numbers = [theirs.get(model.name) for model in self._classes]
        rows = [[1 if n is None else row[n] for n in numbers] for row in other.placement.factors]
        return self.placements.legal(rows, self.fewest_leaves)

    def closest_placement(self, wanted: Parameters) -> Parameters:
        """Return the placement that is nearest to another compute's decisions for each class."""
        unspread = dict.fromkeys(self.placement_decisions(self.baseline), 1)
        return self.placement_decisions(nearest(self.tree, unspread | wanted))

    @cached_property
    def baseline(self) -> Parameters:
        """What a competent, fixed tiling pass would decide: the fewest launches, all sharing, and
        the largest tile."""
        placement = self._baseline_placement()
        leaf = self.launches.key_of(placement)
        launches = min(self.options(leaf), key=lambda x: (prod(x.host), not x.share, x.combine))
        sizes, units, sharing = self.kernel_shape(leaf, launches)
        tile, innermost = (1,) * len(sizes), None
        if tiling := self.kernel.tiling(sizes, units, sharing):
            tile, innermost = (
                tiling.largest,
                innermost_options(tiling.staging, sizes, tiling.largest)[-1],
            )
        return self.point_of(
            replace(self.untiled_plan(placement, launches), tile=tile, innermost=innermost)
        )

    def _baseline_placement(self) -> Placement:
        """Fill the machine, if that can be done, with no split reduction and with no padding."""
        assert self.fullest is not None
        fewest = max(FILLED * self.most_leaves, self.fewest_leaves)
        for left_out in ({"split_reduction", "pad"}, {"split_reduction"}, {"pad"}):
            allow = [word for word in self.space.allow if word not in left_out]
            space = self.space.model_copy(update={"allow": allow})
            plain = placements_of(self._classes, space, self.placements.levels)
            if found := fullest_that_fits(plain, self.fits, fewest):
                # With padding allowed, a share that cannot be tiled is rounded up.
                placement = self.placements.legal(
                    for_sharing(plain, found, self.fits).factors, fewest
                )
                if placement and self.fits(placement):
                    return placement
        return for_sharing(self.placements, self.fullest, self.fits)

    def why_empty(self) -> str:
        """Say which limit leaves the space empty."""
        unlimited = level_limits(self.target, self.space)
        fullest_that_fits(placements_of(self._classes, self.space, unlimited), self.fits)
        return self.launches.why_not() or self.kernel.why_not()


def innermost_options(staging: Staging, sizes: Shape, tile: Shape) -> list[int | None]:
    """A tile stays in the scratchpad while a loop runs that it does not move with."""
    looped: list[int | None] = [n for n in tiled_classes(staging) if tile[n] < sizes[n]]
    if not looped:
        return [None]
    return looped if len(staging.nests) == 1 else looped[-1:]


def _style(staging: Staging) -> str:
    return "nests" if staging.nests and not staging.is_whole else "whole"
