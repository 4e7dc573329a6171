"""All legal plans of one compute on a target, as a decision tree."""

from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from math import ceil, prod
from typing import Any

from autosched.space.budget import Budget
from autosched.space.footprints import footprint
from autosched.space.fullest import FILLED, for_sharing, fullest_that_fits
from autosched.space.kernel_space import COMPACT, KernelPlanner, KernelSpace
from autosched.space.launches import Launches, LaunchOptions, PlacementKey
from autosched.space.placements import (
    LevelLimits,
    Placement,
    Placements,
    can_spread,
    level_limits,
    placements_of,
)
from autosched.space.plan import KernelShape, Plan, combining_plan, leaf_sizes
from autosched.space.settings import Space
from autosched.space.summary import KernelSummary
from autosched.space.tree import (
    Choice,
    Option,
    Tree,
    estimated_size,
    nearest,
    rough_size,
    trie,
)
from autosched.store.trial import Parameters

_COUNTED_ALONE, _COUNTED_AMONG_SEVERAL = 1500, 200
"""With more placements than this, the size of a compute's space is estimated."""
_COUNTED_POINT_BY_POINT = 4
"""The same for a kernel whose code may not fit, so that each of its points must be tried."""


class ComputeSpace:
    """Decides the placement, then sharing, combining and host loops, and then the kernel's own."""

    def __init__(
        self,
        summary: KernelSummary,
        machine: KernelPlanner,
        space: Space,
        budget: Budget,
        unfused_leaves: int = 0,
    ) -> None:
        """A fused compute's occupancy is held against `unfused_leaves`, which is the most that
        any of its members keeps busy."""
        target = machine.target
        self.summary, self.target, self.space, self.budget = summary, target, space, budget
        self.kernel = machine.kernel_space(summary, space, budget)
        self.launches = LaunchOptions(self.kernel)
        self._locked_kernel = summary.locked and machine.kernel_space(summary.locked, space, budget)
        self._names = [model.name for model in summary.classes]
        self._classes = summary.classes[: summary.outer]
        self._spread = [n for n, model in enumerate(self._classes) if can_spread(model, space)]
        self._roles = ["leaves", *(level.name for level in reversed(target.hierarchy))]
        self._plans: dict[tuple[Option, ...], Plan] = {}
        self.options = lru_cache(maxsize=4096)(self.options)
        self._later_decisions = lru_cache(maxsize=4096)(self._later_decisions)
        self._machine, self._unfused_leaves = machine, unfused_leaves

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is made from the same arguments, and need not look for `fullest` again."""
        arguments = self.summary, self._machine, self.space, self.budget, self._unfused_leaves
        return ComputeSpace, arguments, {k: x for k, x in vars(self).items() if k == "fullest"}

    @cached_property
    def placements(self) -> Placements:
        """Nothing asks for those of a compute that must stay on the host."""
        return placements_of(self._classes, self.space, self._level_limits())

    @cached_property
    def fullest(self) -> Placement | None:
        return fullest_that_fits(self.placements, self.fits)

    @property
    def most_leaves(self) -> int:
        return self.fullest.busy if self.fullest else 0

    @cached_property
    def fewest_leaves(self) -> float:
        return max(self.space.min_occupancy * max(self.most_leaves, self._unfused_leaves), 1)

    @property
    def is_empty(self) -> bool:
        return self.most_leaves < self.fewest_leaves

    def kernel_of(self, is_locked: bool) -> KernelSpace:
        """A kernel whose leaves share its outputs has other tiles, and other instructions."""
        return self._locked_kernel if is_locked and self._locked_kernel else self.kernel

    def _widest_limits(self) -> list[LevelLimits]:
        limits, first = level_limits(self.target, self.space), self.target.memory_level + 1
        barred = frozenset(n for n, x in enumerate(self._classes) if not x.can_spread_in_unit)
        return [*limits[:first], *(level._replace(barred=barred) for level in limits[first:])]

    def _level_limits(self) -> list[LevelLimits]:
        """Leave out the counts of units at which nothing can fit, so that few walks end dead."""
        target, limits = self.target, self._widest_limits()
        extents = [model.extent for model in self.summary.classes]
        resident = (buffer for buffer in self.summary.buffers if buffer.is_resident)
        size = sum(footprint(buffer, extents) * buffer.itemsize for buffer in resident)
        fewest = ceil(size / self.budget.memory) if size and self.budget.memory else 1
        limits[target.memory_level] = limits[target.memory_level]._replace(fewest=fewest)
        tables, spread = self.launches.single_tables, range(self.summary.outer)
        barred = frozenset(n for n in spread for table in tables if n not in table.classes)
        for level in range(target.memory_level + 1):
            limits[level] = limits[level]._replace(barred=barred)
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
        shapes = (KernelShape(leaf_sizes(summary, x, ones), units, inputs) for x in shares)
        return any(map(self.kernel.fits, shapes))

    def fits(self, placement: Placement) -> bool:
        return bool(self.options(self.launches.key_of(placement)))

    def options(self, leaf: PlacementKey) -> list[Launches]:
        """Return the ways to run a placement for which all limits hold."""
        found = self.launches.of(leaf)
        return [x for x in found if self.kernel_of(x.lock).fits(self.launches.shape_of(leaf, x))]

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
        if self.kernel.is_slow_to_count:
            most = _COUNTED_POINT_BY_POINT
        return not any(islice(self.placements.fullest_first(self.fewest_leaves), most, None))

    def _size(self, tree: Tree) -> int:
        if self.is_counted:
            return tree.size
        # Where few placements fit, every random path may end dead.
        return estimated_size(tree, 8 if self.budget.shares_binary else 48) or rough_size(tree)

    def _later_decisions(self, leaf: PlacementKey) -> Tree:
        hosted = self.launches.hosted
        locks = ["lock"] if self._locked_kernel else []
        names = ["share", "combine", *locks, *(f"{self._names[n]}.host" for n in hosted)]
        rows: dict[tuple[Option, ...], Launches] = {
            (x.share, x.combine, *(x.lock for _ in locks), *(x.host[n] for n in hosted)): x
            for x in self.options(leaf)
        }

        def of_kernel(row: tuple[Option, ...]) -> Tree:
            is_counted = not self.kernel.is_slow_to_count or self.is_counted
            return self.kernel_of(rows[row].lock).tree(
                self.launches.shape_of(leaf, rows[row]), is_counted
            )

        return trie(names, list(rows), of_kernel)

    def plan(self, point: Parameters) -> Plan:
        """Equal points give the same object, so that an estimate can remember its cost."""
        if (key := tuple(point.values())) not in self._plans:
            outer = self._names[: self.summary.outer]
            roles = self._roles[:0:-1]
            factors = [[int(point.get(f"{name}.{role}", 1)) for name in outer] for role in roles]
            host = tuple(int(point.get(f"{name}.host", 1)) for name in outer)
            launches = Launches(
                bool(point["share"]), bool(point["combine"]), host, bool(point.get("lock"))
            )
            placement = self.placements.placement(factors)
            placing = self.point_of(self.placed(placement, launches))
            later = nearest(self._later_decisions(self.launches.key_of(placement)), point)
            own = {name: option for name, option in later.items() if name not in placing}
            own |= {COMPACT: point[COMPACT]} if COMPACT in point else {}
            self._plans[key] = self.plan_of(placement, launches, own)
        return self._plans[key]

    def plan_of(self, placement: Placement, launches: Launches, decisions: Parameters) -> Plan:
        plan = self.placed(placement, launches)
        combining = combining_plan(plan) if launches.combine else None
        plan = replace(plan, combining=combining, decisions=decisions)
        return self.kernel_of(launches.lock).completed(plan)

    def placed(self, placement: Placement, launches: Launches) -> Plan:
        """Return a plan whose kernel is still undecided."""
        leaf = self.launches.key_of(placement)
        sharing = dict(leaf.sharing) if launches.share else {}
        combined = leaf.combined if launches.combine else leaf.locked if launches.lock else None
        summary = self.kernel_of(launches.lock).summary
        return Plan(summary, self.target, placement, launches.host, sharing, combined)

    def point_of(self, plan: Plan) -> Parameters:
        """Return the decisions that give a plan, in the tree's order."""
        rows, point = (plan.placement.spread, *plan.placement.factors[::-1]), Parameters()
        for role, row in zip(self._roles, rows, strict=True):
            point |= {f"{self._names[n]}.{role}": row[n] for n in self._spread}
        is_locked = plan.summary.is_locked
        point |= {
            "share": bool(plan.sharing),
            "combine": plan.combined is not None and not is_locked,
        }
        point |= {"lock": is_locked} if self._locked_kernel else {}
        point |= {f"{self._names[n]}.host": plan.host[n] for n in self.launches.hosted}
        return point | plan.decisions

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
        """What a competent, fixed pass would decide: the fewest launches, and all sharing."""
        placement = self._baseline_placement()
        leaf = self.launches.key_of(placement)
        launches = min(
            self.options(leaf), key=lambda x: (prod(x.host), not x.share, x.lock, x.combine)
        )
        plan = self.placed(placement, launches)
        return self.point_of(plan) | self.kernel_of(launches.lock).baseline(plan.shape)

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
        unlimited = self._widest_limits()
        fullest_that_fits(placements_of(self._classes, self.space, unlimited), self.fits)
        return self.launches.why_not() or self.kernel.why_not()
