"""The decisions that leave computes on the host or fuse them into groups, and then plan each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects import func

from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.compute_space import ComputeSpace
from autosched.space.fusion import FusedGroup
from autosched.space.host_arrays import HostSide
from autosched.space.host_plan import AnyPlan, HostPlan
from autosched.space.host_runs import HostRuns
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.space.tree import Option, Product, Tree, choice
from autosched.store.trial import Parameters


class Part(NamedTuple):
    """One compute of a candidate on the device, and the prefix of its decisions."""

    group: FusedGroup
    space: ComputeSpace
    prefix: str

    def decisions(self, point: Parameters) -> Parameters:
        own = (item for item in point.items() if item[0].startswith(self.prefix))
        return {name.removeprefix(self.prefix): value for name, value in own}

    def prefixed(self, decisions: Parameters) -> Parameters:
        return {self.prefix + name: option for name, option in decisions.items()}

    def plan(self, point: Parameters) -> Plan:
        return self.space.plan(self.decisions(point))


class GroupChoice(NamedTuple):
    """How to run the computes from some segment on, up to before the segment `end`."""

    decisions: Parameters
    end: int
    parts: Sequence[Part] = ()
    """Its computes on the device. With none, the segment stays on the host."""
    is_filled: bool = True
    """Whether it can keep about as many leaves busy as its computes can apart."""


@dataclass(eq=False)
class Grouping:
    """Decides, from the first compute on, whether it stays on the host, and else up to which later
    one it is fused. Then it decides each compute that is on the device. A `Grouper` makes it.

    A *segment* is a run of computes that goes to the host, or into a fused group, only as a whole.
    """

    program: func.FuncOp
    steps: Schedule
    """They make of `program` the function whose computes are grouped."""
    unfused: dict[str, Part]
    sides: dict[str, tuple[bool, bool]]
    """For each compute, whether it can be on the device, and whether it can be on the host."""
    pinned_to_host: set[str]
    segments: list[list[str]]
    choices: list[list[GroupChoice]]
    """For each segment, the choices that start there. That on the host comes last."""

    @cached_property
    def host(self) -> HostSide:
        return HostSide(apply_schedule(self.program, self.steps))

    @cached_property
    def host_runs(self) -> HostRuns:
        sides = [self.sides[names[0]] for names in self.segments]
        summaries = {name: part.group.summary for name, part in self.unfused.items()}
        return HostRuns(self.host, self.segments, sides, summaries)

    @property
    def unplaced(self) -> list[str]:
        """The computes that have no schedule on either side."""
        return [name for name, sides in self.sides.items() if not any(sides)]

    @cached_property
    def tree(self) -> Tree:
        """What follows a segment that no group reaches across is a factor of its own."""
        crossed = {
            n
            for at, choices in enumerate(self.choices)
            for x in choices
            for n in range(at + 1, x.end)
        }
        trees: dict[int, Tree] = {}
        for start in reversed(range(len(self.choices))):
            subtrees: list[tuple[Parameters, Tree]] = []
            for chosen in self.choices[start]:
                own = [Product((part.space.tree,), part.prefix) for part in chosen.parts]
                later = [trees[chosen.end]] if chosen.end in crossed else []
                subtrees.append((chosen.decisions, Product((*own, *later))))
            trees[start] = _deciding(subtrees)
        return Product(tuple(trees[start] for start in sorted(trees) if start not in crossed))

    @property
    def all_parts(self) -> Iterator[Part]:
        """Every compute that some point has on the device."""
        return (part for choices in self.choices for chosen in choices for part in chosen.parts)

    def _follow(
        self, choose: Callable[[Sequence[GroupChoice]], GroupChoice]
    ) -> Iterator[GroupChoice]:
        start = 0
        while start < len(self.choices):
            yield (chosen := choose(self.choices[start]))
            start = chosen.end

    def choices_of(self, point: Parameters) -> Iterator[GroupChoice]:
        def is_taken(chosen: GroupChoice) -> bool:
            return all(
                point.get(name, option) == option for name, option in chosen.decisions.items()
            )

        return self._follow(lambda choices: next(filter(is_taken, choices)))

    def stages(self, point: Parameters) -> Iterator[Part | HostPlan]:
        """Yield a point's computes on the device, and its runs on the host, in program order."""
        start, choices = 0, list(self.choices_of(point))
        for chosen, following in zip(choices, [*choices[1:], None], strict=True):
            yield from chosen.parts
            if not chosen.parts:
                stays = following and not following.parts
                if stays and chosen.end < self.host_runs.block_ends[start]:
                    continue
                yield self.host_runs.plan(start, chosen.end)
            start = chosen.end

    def plans(self, point: Parameters) -> list[AnyPlan]:
        return [x.plan(point) if isinstance(x, Part) else x for x in self.stages(point)]

    def baseline(self, fuses: bool = True, prefers_host: bool = False) -> Parameters:
        """Fuse each compute with as many later ones as still fill the machine."""

        def choose(choices: Sequence[GroupChoice]) -> GroupChoice:
            filling = [chosen for chosen in choices if chosen.parts and chosen.is_filled]
            if not filling or (prefers_host and not choices[-1].parts):
                return choices[-1]
            return filling[-1 if fuses else 0]

        point = Parameters()
        for chosen in self._follow(choose):
            point |= chosen.decisions
            for part in chosen.parts:
                point |= part.prefixed(part.space.baseline)
        return point

    def staying(self, part: Part) -> frozenset[Buffer]:
        """Return the operands that the device may hold already, or may keep for a later compute."""
        names, held = list(self.unfused), set[int]()
        for name in names[: names.index(part.group.names[0])]:
            held |= {b.host.root for b in self.unfused[name].group.summary.buffers if b.host}
        found: set[Buffer] = set()
        for buffer in part.group.summary.buffers:
            if (host := buffer.host) is not None:
                if not host.is_needed if buffer.is_output else host.root in held:
                    found.add(buffer)
                held.add(host.root)
        return frozenset(found)


def _deciding(subtrees: Sequence[tuple[Parameters, Tree]], depth: int = 0) -> Tree:
    """Choose among some choices by their decisions, and skip those that have only one option."""
    if len(subtrees) < 2:
        return subtrees[0][1] if subtrees else choice("", {})
    name, grouped = list(subtrees[0][0])[depth], dict[Option, list[tuple[Parameters, Tree]]]()
    for decisions, tree in subtrees:
        grouped.setdefault(decisions[name], []).append((decisions, tree))
    options = {option: _deciding(own, depth + 1) for option, own in grouped.items()}
    return choice(name, options) if len(options) > 1 else next(iter(options.values()))
