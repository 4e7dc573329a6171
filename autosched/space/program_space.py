"""All legal schedules of a program on a target."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from math import inf
from typing import Any

from xdsl.dialects import func

from autosched.computer import total_memory
from autosched.errors import InputError
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.merge import Merge
from autosched.schedule.schedule import Schedule, apply_schedule, entries_of
from autosched.space.budget import Budget
from autosched.space.chunking import chunked, with_totals_pinned
from autosched.space.compute_space import ComputeSpace
from autosched.space.grouper import Grouper
from autosched.space.grouping import Grouping, Part
from autosched.space.host_plan import AnyPlan, HostPlan
from autosched.space.host_runs import MOST_IN_ALL_RUNS
from autosched.space.kernel_space import KernelPlanner
from autosched.space.lifetimes import lifetime_plan
from autosched.space.memory import capacity_of, shares_of
from autosched.space.packing import packed
from autosched.space.program_rewrites import (
    PROGRAM_REWRITES,
    ProgramRewrite,
)
from autosched.space.settings import Space
from autosched.space.steps import schedule_of_plan
from autosched.space.summary import KernelSummary
from autosched.space.tables import divided
from autosched.space.tree import Product, Tree, choice, nearest, rough_size
from autosched.space.unschedule import unschedule
from autosched.store.trial import Candidate, Parameters

MAX_COMPUTES = 500
MAX_COMPUTES_TO_FUSE = 64
FEW_COMPUTES = 20
"""A program of at most so many is searched whole, and a fused group may start anywhere in it."""
_MOST_COUNTED_IN_MODEL = 2000
_LEAST_UNROLLED = 128
"""The instructions that unrolling may add to any kernel, however many share its binary."""


_Taken = frozenset[str]
"""The decisions on the whole program that a point has set."""
_PLAIN, _ON_HOST, _UNCHUNKED = _Taken(), _Taken({"all_on_host"}), _Taken({"unchunked"})
PROGRAM_CHOICES = {
    **{rewrite.decision: rewrite.choice for rewrite in PROGRAM_REWRITES},
    "unchunked": "chunks",
    "all_on_host": "host or device",
}
"""Those decisions, and what an ablation calls each."""


class EmptySpace(InputError):
    """No schedule keeps within the limits of the target and the space."""

    def __init__(self, message: str, compute: str | None = None) -> None:
        super().__init__(message)
        self.compute = compute


def check_computes(count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise EmptySpace(f"it has {count:,} ops to schedule; a space takes 1 to {most:,}")


def _with_pins(space: Space, refused: Mapping[str, str]) -> Space:
    """Return the space in which each compute that the device cannot run is on the host."""
    pins = dict(space.pin)
    for name, reason in refused.items():
        if pins.setdefault(name, "host") != "host":
            raise EmptySpace(f"{name} is pinned to the device, but {reason}", name)
    return space if pins == space.pin else space.model_copy(update={"pin": pins})


class ProgramSpace:
    """Counted and sampled by arithmetic on summaries; a point becomes IR only to be measured."""

    def __init__(
        self,
        function: func.FuncOp,
        machine: KernelPlanner,
        space: Space,
        share: float = 1,
        is_executed: bool = True,
        in_model: bool = False,
        stays: bool = False,
    ) -> None:
        """`share` is the function's part of the memories. Unless candidates are executed,
        they need not fit this computer. A task `in_model` is one of many, so its size is only
        estimated, and fewer of its groups are fused. One that `stays` is wholly on the host."""
        names = list(computes_in(function))
        check_computes(len(names), MAX_COMPUTES)
        self._machine, target = machine, machine.target
        self._pinned_by_user, self._given, self._is_executed = {*space.pin}, space, is_executed
        space = with_totals_pinned(_with_pins(space, machine.refusals(function)), function)
        self.target, self.space, self.capacity = target, space, capacity_of(target) * share
        self._memories = target.memory * share, total_memory() / 2 * share if is_executed else inf
        self._share, self._in_model, self.stays = share, in_model, stays
        self._function, self._baselines = function, dict[tuple[_Taken, bool, bool], Parameters]()
        steps, function = unprepared = unschedule(function)
        for prepare in () if stays else (chunked, packed):
            more, function = prepare(function, target, space)
            steps += more
        plain, is_chunked = self._start_from(steps, function), len(steps) > len(unprepared[0])
        refused = self._refusals(function)
        unfit = [n for n, part in plain.unfused.items() if n not in refused and part.space.is_empty]
        more, with_parts = divided(function, unfit, target, space, share)
        if len(more):
            plain = self._start_from(steps := steps + more, function := with_parts)
        names = list(computes_in(function))
        for name in plain.unplaced:
            what = name if self.has_several or share < 1 else "the workload"
            why = plain.unfused[name].space.why_empty()
            raise EmptySpace(f"no schedule of {what} fits the target: {why}", name)
        self._groupings: dict[_Taken, Grouping] = {_PLAIN: plain}
        allowed = [rewrite for rewrite in PROGRAM_REWRITES if rewrite.word in space.allow]
        allowed = [rewrite for rewrite in allowed if rewrite.saves_work or not stays]
        self._offer_rewrites(allowed, _PLAIN, steps, function)
        if is_chunked and not is_executed:
            self._offer_unchunked(*unprepared)
        is_hindered = len(steps) > len(unprepared[0]) or len(names) > MOST_IN_ALL_RUNS
        if "host" in space.allow and is_hindered:
            self._offer_host(*unprepared)

    @cached_property
    def tree(self) -> Tree:
        tree = self._whole_tree
        return (
            Product((tree,), count=lambda: self._rough_size or tree.size)
            if self._in_model
            else tree
        )

    @cached_property
    def _whole_tree(self) -> Tree:
        tree = self._deciding([rewrite.decision for rewrite in PROGRAM_REWRITES], _PLAIN)
        for decision in (*_UNCHUNKED, *_ON_HOST):
            if grouping := self._groupings.get(_Taken({decision})):
                tree = choice(decision, {False: tree, True: grouping.tree})
        return tree

    def _deciding(self, rewrites: Sequence[str], taken: _Taken) -> Tree:
        """Decide each of these rewrites that is offered, and then the grouping."""
        if not rewrites:
            return self._groupings[taken].tree
        first, *later = rewrites
        without = self._deciding(later, taken)
        if (taken := taken | {first}) not in self._groupings:
            return without
        return choice(first, {False: without, True: self._deciding(later, taken)})

    def with_units(
        self, machine: KernelPlanner, units: Mapping[str, tuple[int, ...]]
    ) -> "ProgramSpace":
        """Return the space of its function again, with another `units`. Raises EmptySpace."""
        space = self._given.model_copy(update={"units": units})
        return ProgramSpace(
            self._function,
            machine,
            space,
            self._share,
            self._is_executed,
            self._in_model,
            self.stays,
        )

    def _refusals(self, function: func.FuncOp) -> Mapping[str, str]:
        """Return the computes that the device does not get, with the reasons."""
        if self.stays:
            return dict.fromkeys(computes_in(function), "it cannot pay there")
        return self._machine.refusals(function)

    def _start_from(self, steps: Schedule, function: func.FuncOp) -> Grouping:
        """Take this as the function that the decisions start from, and return its grouping."""
        count = len(computes_in(function))
        self._lifetimes = lifetime_plan(function, self.target) if self._share == 1 else None
        self.has_several = count > 1
        self.fuses = "fuse" in self.space.allow and 1 < count <= MAX_COMPUTES_TO_FUSE
        return self._grouping(steps, function)

    @cached_property
    def _rough_size(self) -> int | None:
        """The estimate that stands for the size of a model's task, unless that may be small."""
        size = rough_size(self._whole_tree) if self._in_model else 0
        return size if size > _MOST_COUNTED_IN_MODEL else None

    def _offer_unchunked(self, steps: Schedule, function: func.FuncOp) -> None:
        """Chunks cost a launch or the host's work, which a small program may not win back."""
        if not (grouping := self._grouping(steps, function)).unplaced:
            self._groupings[_UNCHUNKED] = grouping

    def _offer_host(self, steps: Schedule, function: func.FuncOp) -> None:
        """The steps that prepare a scan or a ragged loop for the device only slow the host down,
        and so do the blocks into which a large program is cut."""
        names = computes_in(function)
        if all(self.space.pin.get(name) != "device" for name in names):
            space = self.space.model_copy(update={"pin": dict.fromkeys(names, "host")})
            shares, space_of = shares_of(function, self.capacity), self._compute_space
            grouper = Grouper(function, self._machine, space, shares, space_of, has_prefixes=False)
            self._groupings[_ON_HOST] = grouper.grouping(self._function, steps, fuses=False)

    def _grouping(self, steps: Schedule, function: func.FuncOp) -> Grouping:
        if "narrow" in self.space.allow and not self.stays:
            narrowing = self._machine.select_instructions(function)
            if len(narrowing):
                steps, function = steps + narrowing, apply_schedule(function, narrowing)
        # Chunking may have merged into one compute what is several in this variant.
        has_several = self.has_several or len(computes_in(function)) > 1
        refused = self._refusals(function)
        grouper = Grouper(
            function,
            self._machine,
            _with_pins(self.space, refused),
            shares_of(function, self.capacity, refused),
            partial(self._compute_space, has_several=has_several),
            has_several,
        )
        is_greedy = self._in_model or len(computes_in(function)) > FEW_COMPUTES
        return grouper.grouping(self._function, steps, self.fuses, is_greedy)

    def _is_usable(self, variant: Grouping) -> bool:
        """A variant that adds or removes computes might move the work of one that is pinned.

        One that changes a kernel might make the device refuse it.
        """
        plain = self._groupings[_PLAIN]
        names = plain.unfused.keys()
        if names & variant.pinned_to_host - plain.pinned_to_host:
            return False
        moves_pinned = names & self._pinned_by_user and names != variant.unfused.keys()
        return not (variant.unplaced or moves_pinned)

    def _offer_rewrites(
        self,
        rewrites: Sequence[ProgramRewrite],
        taken: _Taken,
        steps: Schedule,
        function: func.FuncOp,
    ) -> None:
        """Add a grouping for each set of these rewrites in which each changes the function."""
        if not rewrites:
            return
        rewrite, *later = rewrites
        more, changed = rewrite.apply(function, self.fuses)
        grouping = self._grouping(steps + more, changed) if len(more) else self._groupings[taken]
        # The machine may select these steps anyway.
        is_offered = grouping.steps != self._groupings[taken].steps and self._is_usable(grouping)
        if not (is_offered and rewrite.always_pays):
            self._offer_rewrites(later, taken, steps, function)
        if is_offered:
            self._groupings[taken := taken | {rewrite.decision}] = grouping
            self._offer_rewrites(later, taken, steps + more, changed)

    def grouping_of(self, point: Parameters) -> Grouping:
        return self._groupings[_Taken(name for name in PROGRAM_CHOICES if point.get(name))]

    def _compute_space(
        self, summary: KernelSummary, share: float, unfused_leaves: int, has_several: bool = False
    ) -> ComputeSpace:
        memory, host_memory = (limit * share for limit in self._memories)
        space = self.space
        if plan := self._lifetimes:
            memory, space = plan.memory, plan.space_of(summary, space, self.target)
        shares_binary = has_several or self._share < 1
        # A change of binary takes longer than any unrolling saves, so neighbours leave room.
        instructions = max(self.target.most_instructions * share * self._share / 2, _LEAST_UNROLLED)
        budget = Budget(memory, host_memory, shares_binary, instructions)
        return ComputeSpace(summary, self._machine, space, budget, unfused_leaves)

    def baseline(self) -> Parameters:
        return self._baseline_of(_PLAIN)

    def on_host(self) -> Parameters:
        """Return the point with every compute on the host that may be."""
        variant = _ON_HOST if _ON_HOST in self._groupings else _PLAIN
        return self._baseline_of(variant, prefers_host=True)

    def points_on_host(self) -> list[Parameters]:
        """Return that point under each set of rewrites."""
        return [self._baseline_of(variant, prefers_host=True) for variant in self._groupings]

    def first_points(self, on_host: bool = True) -> list[Parameters]:
        """Return the baseline; then the same with each set of rewrites, with no fusion,
        and on the host."""
        points = [self._baseline_of(variant) for variant in self._groupings if variant != _ON_HOST]
        points.append(self._baseline_of(_PLAIN, fuses=False))
        points += [self.on_host()] if on_host else []
        return [point for number, point in enumerate(points) if point not in points[:number]]

    def _baseline_of(
        self, variant: _Taken, fuses: bool = True, prefers_host: bool = False
    ) -> Parameters:
        if (key := (variant, fuses, prefers_host)) not in self._baselines:
            wanted = self._groupings[variant].baseline(fuses, prefers_host)
            self._baselines[key] = nearest(self.tree, dict.fromkeys(variant, True) | wanted)
        return self._baselines[key]

    @property
    def groupings(self) -> list[tuple[Parameters, Grouping]]:
        """Each set of rewrites of the whole program, and the decisions that follow it."""
        return [
            (dict.fromkeys(variant, True), grouping)
            for variant, grouping in self._groupings.items()
        ]

    @cached_property
    def is_counted(self) -> bool:
        """Whether the tree's size is exact, and not an estimate."""
        if self._rough_size:
            return False
        return all(part.space.is_counted for x in self._groupings.values() for part in x.all_parts)

    def matched(self, point: Parameters, leader: Part) -> Parameters:
        """Return the nearest point in which all computes spread each class as the leader does.

        A tensor whose classes two computes spread alike stays on the device between them.
        """
        wanted = leader.space.placement_decisions(leader.decisions(point))
        for part in self.parts(point):
            if part.space is not leader.space:
                point = point | part.prefixed(part.space.closest_placement(wanted))
        return nearest(self.tree, point)

    def parts(self, point: Parameters) -> list[Part]:
        """Return the computes that a point has on the device."""
        return [
            part for chosen in self.grouping_of(point).choices_of(point) for part in chosen.parts
        ]

    def plans(self, point: Parameters) -> list[AnyPlan]:
        return self.grouping_of(point).plans(point)

    def candidate(self, point: Parameters, is_baseline: bool = False) -> tuple[Candidate, Schedule]:
        grouping = self.grouping_of(point)
        schedule, parts, computes = grouping.steps, self.parts(point), dict[str, Any]()
        runs = [stage for stage in grouping.stages(point) if isinstance(stage, HostPlan)]
        on_host = [name for run in runs for name in run.names]
        for part in parts:
            schedule += part.group.steps
        for run in runs:
            schedule += run.steps
        taken = [*(part.group.names[-1] for part in parts), *on_host]
        merges = (x for x in entries_of(schedule) if isinstance(x.step, Merge))
        merged = {entry.compute: entry.step.others for entry in merges}
        for part in parts:
            plan, names = part.plan(point), part.group.names
            schedule += schedule_of_plan(plan, part.space.kernel, names[-1], taken)
            described = plan.describe().model_dump(exclude_unset=True)
            joined = [x for name in names for x in (*merged.get(name, ()), name)]
            computes[names[-1]] = described | {"fused": joined[:-1]}
        steps = "; ".join(map(str, entries_of(schedule)))
        description = {"format": 1, "computes": computes} | (
            {"on_host": on_host} if on_host else {}
        )
        return Candidate(point, str(schedule), steps, description, is_baseline), schedule
