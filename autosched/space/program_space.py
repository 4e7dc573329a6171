"""All legal schedules of a program on a target."""

from functools import cache
from math import inf
from typing import Any, NamedTuple

from xdsl.dialects import func

from autosched.computer import total_memory
from autosched.config.sections import Space
from autosched.errors import InputError
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule, entries_of
from autosched.space.compute_space import Budget, ComputeSpace
from autosched.space.fusion import Group, fused_groups, segments, span_name
from autosched.space.host_arrays import HostSide
from autosched.space.memory import capacity_of, shares_of
from autosched.space.outline import Outline
from autosched.space.outline_reader import outline_of
from autosched.space.plan import Plan
from autosched.space.steps import schedule_of_plan
from autosched.space.tree import DONE, Option, Product, Tree, choice, nearest, walk
from autosched.space.unschedule import unschedule
from autosched.space.variants import bytewise_products, narrowing, recomputations
from autosched.store.trial import Candidate, Parameters
from autosched.targets.target import Target

MAX_COMPUTES = 500
MAX_COMPUTES_TO_FUSE = 64
_UNFUSED = "none"
_PLACEMENTS, _PLACEMENTS_OF_CONTRACTION, _PLACEMENTS_OF_OTHER = 1500, 600, 120
"""How many are kept for a compute that stands alone, and for each of several."""
_LEAST_UNROLLED = 96
"""The instructions that unrolling may add to any kernel, however many share its binary."""

_Variant = tuple[bool, bool]
"""Whether cheap producers are recomputed, and whether inputs are narrowed."""


class EmptySpace(InputError):
    """No schedule keeps within the limits of the target and the space."""

    def __init__(self, message: str, compute: str | None = None) -> None:
        super().__init__(message)
        self.compute = compute


def check_computes(count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise EmptySpace(f"it has {count:,} ops to schedule; a space takes 1 to {most:,}")


class Part(NamedTuple):
    """One compute of a candidate, and the prefix of its decisions."""

    group: Group
    space: ComputeSpace
    prefix: str

    def decisions(self, point: Parameters) -> Parameters:
        own = (item for item in point.items() if item[0].startswith(self.prefix))
        return {name.removeprefix(self.prefix): value for name, value in own}

    def plan(self, point: Parameters) -> Plan:
        return self.space.plan(self.decisions(point))


class _Cut(NamedTuple):
    """How some runs of computes are grouped."""

    runs: int
    parts: list[Part]


class _Grouping:
    """Decides, from the first compute on, up to which later one it is fused; then each compute."""

    def __init__(self, steps: Schedule, function: func.FuncOp, owner: "ProgramSpace") -> None:
        self.steps, self._owner = steps, owner
        computes, host = computes_in(function), HostSide(function)
        self._shares = shares_of(function, owner.capacity)
        self.singles = {
            name: self._part(Group((name,), Schedule(), outline_of(compute, host)), rival=0)
            for name, compute in computes.items()
        }
        self._runs = segments(function) if owner.fuses else [list(computes)]
        self._cuts = [self._cuts_from(start, host) for start in range(len(self._runs))]
        trees: dict[int, Tree] = {len(self._runs): DONE}
        for start, cuts in reversed(list(enumerate(self._cuts))):
            options = {
                option: Product(
                    (
                        *(Product((p.space.tree,), p.prefix) for p in cut.parts),
                        trees[start + cut.runs],
                    )
                )
                for option, cut in cuts.items()
            }
            several = len(options) > 1
            trees[start] = choice(self._decision(start), options) if several else options[_UNFUSED]
        self.tree = trees[0]

    def _decision(self, start: int) -> str:
        return f"{self._runs[start][0]}.fused_until"

    def _cuts_from(self, start: int, host: HostSide) -> dict[Option, _Cut]:
        cuts: dict[Option, _Cut] = {_UNFUSED: _Cut(1, [self.singles[n] for n in self._runs[start]])}
        for count, group in fused_groups(host, self._runs[start:]) if self._owner.fuses else ():
            # A fused group must keep as many leaves busy as its widest member could.
            rival = max(self.singles[name].space.highest for name in group.names)
            cuts[group.names[-1]] = _Cut(count, [self._part(group, rival)])
        return cuts

    def _part(self, group: Group, rival: int) -> Part:
        names = group.names
        share = sum(self._shares[name] for name in names)
        space = self._owner.compute_space(group.outline, share, rival)
        return Part(group, space, f"{span_name(names)}." if self._owner.has_several else "")

    def parts(self, point: Parameters) -> list[Part]:
        found, start = list[Part](), 0
        while start < len(self._runs):
            cut = self._cuts[start][point.get(self._decision(start), _UNFUSED)]
            found, start = found + cut.parts, start + cut.runs
        return found

    def preferences(self, share: bool) -> Parameters:
        """Each compute's fixed decisions, whatever the grouping."""
        parts = (part for cuts in self._cuts for cut in cuts.values() for part in cut.parts)
        return {
            part.prefix + name: option
            for part in parts
            if part.space.tree.size
            for name, option in part.space.baseline(share).items()
        }


class ProgramSpace:
    """Counted and sampled by arithmetic on outlines; a point becomes IR only to be measured."""

    def __init__(
        self,
        function: func.FuncOp,
        target: Target,
        space: Space,
        share: float = 1,
        is_executed: bool = True,
        operand_bits: int | None = None,
    ) -> None:
        """`share` is the function's part of the memories. Unless candidates are executed,
        they need not fit this computer."""
        names = list(computes_in(function))
        check_computes(len(names), MAX_COMPUTES)
        self.target, self.space, self.capacity = target, space, capacity_of(target) * share
        self._memories = target.memory * share, total_memory() / 2 * share if is_executed else inf
        self._fixed, self._operand_bits = cache(self._fixed), operand_bits
        self._share = share
        self.has_several = len(names) > 1
        self.fuses = "fuse" in space.allow and 1 < len(names) <= MAX_COMPUTES_TO_FUSE
        steps, function = unschedule(function)
        plain = self._grouping(steps, function)
        for name, part in plain.singles.items():
            if not part.space.tree.size:
                what = name if self.has_several or share < 1 else "the workload"
                raise EmptySpace(
                    f"no schedule of {what} fits the target: {part.space.obstacle()}", name
                )
        self._groupings: dict[_Variant, _Grouping] = {(False, False): plain}
        self.tree = self._narrowed(False, steps, function)
        more, function = recomputations(function) if self.fuses else (Schedule(), function)
        if len(more):
            self._groupings[True, False] = self._grouping(steps + more, function)
            recomputing = self._narrowed(True, steps + more, function)
            self.tree = choice("recompute", {False: self.tree, True: recomputing})

    def _grouping(self, steps: Schedule, function: func.FuncOp) -> _Grouping:
        if "narrow" in self.space.allow:
            more, function = bytewise_products(function, self.target, self._operand_bits)
            steps += more
        return _Grouping(steps, function, self)

    def _narrowed(self, recompute: bool, steps: Schedule, function: func.FuncOp) -> Tree:
        """Return the tree of one way to recompute: with the decision `narrow`, if it has one."""
        tree = self._groupings[recompute, False].tree
        more, function = (
            narrowing(function, self.fuses)
            if "narrow" in self.space.allow
            else (Schedule(), function)
        )
        if not len(more):
            return tree
        self._groupings[recompute, True] = narrowed = self._grouping(steps + more, function)
        return choice("narrow", {False: tree, True: narrowed.tree})

    def _grouping_of(self, point: Parameters) -> _Grouping:
        return self._groupings[bool(point.get("recompute")), bool(point.get("narrow"))]

    def compute_space(self, outline: Outline, share: float, rival: int) -> ComputeSpace:
        memory, host_memory = (limit * share for limit in self._memories)
        shared = _PLACEMENTS_OF_CONTRACTION if outline.contracts else _PLACEMENTS_OF_OTHER
        kept = shared if self.has_several else _PLACEMENTS
        # The work on one placement grows with about the square of the classes.
        wide = sum(model.extent > 1 for model in outline.classes[: outline.outer])
        kept = min(kept, max(_PLACEMENTS * 3**2 // max(wide, 1) ** 2, _PLACEMENTS_OF_OTHER))
        has_neighbours = self.has_several or self._share < 1
        # A change of binary takes longer than any unrolling saves, so neighbours leave room.
        instructions = max(self.target.most_instructions * share * self._share / 2, _LEAST_UNROLLED)
        budget = Budget(memory, host_memory, kept, has_neighbours, instructions)
        return ComputeSpace(outline, self.target, self.space, budget, rival, self._operand_bits)

    def baseline(self) -> Parameters:
        return self._fixed((False, False), improved=False)

    def first_points(self) -> list[Parameters]:
        """What a search tries first: the baseline, then the same with all sharing and fusion."""
        points = [self.baseline(), *(self._fixed(key, improved=True) for key in self._groupings)]
        return [point for number, point in enumerate(points) if point not in points[:number]]

    def _fixed(self, variant: _Variant, improved: bool) -> Parameters:
        wanted = self._groupings[variant].preferences(share=improved)
        wanted |= dict(zip(("recompute", "narrow"), variant, strict=True))

        def pick(name: str, options: list[Option], _: list[int]) -> int:
            if name.endswith(".fused_until"):
                return len(options) - 1 if improved else 0
            return options.index(wanted[name]) if wanted.get(name) in options else 0

        return walk(self.tree, pick)

    def matched(self, point: Parameters, leader: Part) -> Parameters:
        """Return the nearest point in which all computes spread each class as the leader does.

        A tensor whose classes two computes spread alike stays on the device between them.
        """
        wanted = leader.space.placement_decisions(leader.decisions(point))
        for part in self.parts(point):
            if part.space is not leader.space:
                closest = part.space.closest_placement(wanted)
                point = point | {part.prefix + name: option for name, option in closest.items()}
        return nearest(self.tree, point)

    def parts(self, point: Parameters) -> list[Part]:
        return self._grouping_of(point).parts(point)

    def plans(self, point: Parameters) -> list[Plan]:
        return [part.plan(point) for part in self.parts(point)]

    def candidate(self, point: Parameters, is_baseline: bool = False) -> tuple[Candidate, Schedule]:
        grouping = self._grouping_of(point)
        schedule, parts, computes = grouping.steps, grouping.parts(point), dict[str, Any]()
        for part in parts:
            schedule += part.group.steps
        for part in parts:
            plan, names = part.plan(point), part.group.names
            schedule += schedule_of_plan(
                plan, names[-1], [other.group.names[-1] for other in parts]
            )
            computes[names[-1]] = plan.describe() | {"fused": list(names[:-1])}
        steps = "; ".join(map(str, entries_of(schedule)))
        description = {"format": 1, "computes": computes}
        return Candidate(point, str(schedule), steps, description, is_baseline), schedule
