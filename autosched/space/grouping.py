"""The decisions that cut a program's computes into fused groups, and then plan each group."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from xdsl.dialects import func

from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule
from autosched.space.compute_space import FILLED, ComputeSpace
from autosched.space.fusion import Group, fused_groups, segments, span_name
from autosched.space.host_arrays import HostSide
from autosched.space.outline import Buffer, Outline
from autosched.space.outline_reader import outline_of
from autosched.space.plan import Plan
from autosched.space.tree import DONE, Option, Product, Tree, choice
from autosched.store.trial import Parameters

_UNFUSED = "none"

SpaceOf = Callable[[Outline, float, int], ComputeSpace]
"""Builds a compute's space from its outline, its share of the memory and its `unfused_leaves`."""


class Part(NamedTuple):
    """One compute of a candidate, and the prefix of its decisions."""

    group: Group
    space: ComputeSpace
    prefix: str

    def decisions(self, point: Parameters) -> Parameters:
        own = (item for item in point.items() if item[0].startswith(self.prefix))
        return {name.removeprefix(self.prefix): value for name, value in own}

    def prefixed(self, decisions: Parameters) -> Parameters:
        return {self.prefix + name: option for name, option in decisions.items()}

    def plan(self, point: Parameters) -> Plan:
        return self.space.plan(self.decisions(point))


class _Option(NamedTuple):
    """One option of a `fused_until` decision: how many segments it takes, and their computes."""

    segments: int
    parts: list[Part]
    is_filled: bool = True
    """Whether it can keep about as many leaves busy as its computes can apart."""


class Grouping:
    """Decides, from the first compute on, up to which later one it is fused; then each compute."""

    def __init__(
        self,
        steps: Schedule,
        function: func.FuncOp,
        shares: Mapping[str, float],
        space_of: SpaceOf,
        fuses: bool,
        has_prefixes: bool,
    ) -> None:
        """`steps` have made `function` of the program, and `shares` divides the memory."""
        self.steps, self._shares, self._space_of = steps, shares, space_of
        self._fuses, self._has_prefixes = fuses, has_prefixes
        computes, host = computes_in(function), HostSide(function)
        self.unfused = {
            name: self._part(Group((name,), Schedule(), outline_of(compute, host)), 0)
            for name, compute in computes.items()
        }
        self._segments = segments(function) if fuses else [list(computes)]
        self._options = [self._options_at(start, host) for start in range(len(self._segments))]
        trees: dict[int, Tree] = {len(self._segments): DONE}
        for start in reversed(range(len(self._segments))):
            subtrees: dict[Option, Tree] = {}
            for name, option in self._options[start].items():
                own = (Product((part.space.tree,), part.prefix) for part in option.parts)
                subtrees[name] = Product((*own, trees[start + option.segments]))
            has_choice = len(subtrees) > 1
            trees[start] = (
                choice(self._decision(start), subtrees) if has_choice else subtrees[_UNFUSED]
            )
        self.tree = trees[0]

    @property
    def is_empty(self) -> bool:
        return any(part.space.is_empty for part in self.unfused.values())

    @property
    def all_parts(self) -> Iterator[Part]:
        """Every compute that some point has."""
        return (part for options in self._options for x in options.values() for part in x.parts)

    def _decision(self, start: int) -> str:
        return f"{self._segments[start][0]}.fused_until"

    def _options_at(self, start: int, host: HostSide) -> dict[Option, _Option]:
        alone = [self.unfused[name] for name in self._segments[start]]
        options: dict[Option, _Option] = {_UNFUSED: _Option(1, alone)}
        for count, group in fused_groups(host, self._segments[start:]) if self._fuses else ():
            # A fused group must keep as many leaves busy as its widest member could.
            leaves = max(self.unfused[name].space.most_leaves for name in group.names)
            if not (part := self._part(group, leaves)).space.is_empty:
                is_filled = part.space.most_leaves >= FILLED * leaves
                options[group.names[-1]] = _Option(count, [part], is_filled)
        return options

    def _part(self, group: Group, unfused_leaves: int) -> Part:
        share = sum(self._shares[name] for name in group.names)
        space = self._space_of(group.outline, share, unfused_leaves)
        return Part(group, space, f"{span_name(group.names)}." if self._has_prefixes else "")

    def parts(self, point: Parameters) -> list[Part]:
        found, start = list[Part](), 0
        while start < len(self._segments):
            option = self._options[start][point.get(self._decision(start), _UNFUSED)]
            found, start = found + option.parts, start + option.segments
        return found

    def baseline(self, fuses: bool) -> Parameters:
        """Fuse each compute with as many later ones as still fill the machine."""
        point, start = Parameters(), 0
        while start < len(self._segments):
            options = self._options[start]
            name = [key for key, x in options.items() if x.is_filled][-1 if fuses else 0]
            point[self._decision(start)] = name
            for part in options[name].parts:
                point |= part.prefixed(part.space.baseline)
            start += options[name].segments
        return point

    def may_stay(self, part: Part) -> frozenset[Buffer]:
        """Return the operands that the device may hold already, or may keep for a later compute."""
        names, held = list(self.unfused), set[int]()
        for name in names[: names.index(part.group.names[0])]:
            held |= {b.host.root for b in self.unfused[name].group.outline.buffers if b.host}
        found: set[Buffer] = set()
        for buffer in (buffer for buffer in part.group.outline.buffers if buffer.host):
            assert buffer.host is not None
            if not buffer.host.is_needed if buffer.is_output else buffer.host.root in held:
                found.add(buffer)
            held.add(buffer.host.root)
        return frozenset(found)

    def steps_from(self, start: int) -> Iterator[tuple[Parameters, list[Part], int | None]]:
        """Yield each way to go on from a segment: its decision, its computes, and the segment
        that follows them, if any. The first segment is 0."""
        for name, option in self._options[start].items():
            end = start + option.segments
            yield (
                {self._decision(start): name},
                option.parts,
                end if end < len(self._segments) else None,
            )
