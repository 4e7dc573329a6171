"""Finding which computes of a function can go to the device, alone or fused."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

from xdsl.dialects import func

from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule
from autosched.space.compute_space import ComputeSpace
from autosched.space.fullest import FILLED
from autosched.space.fusion import FusedGroup, fused_groups, segments, span_name, summary_of
from autosched.space.grouping import GroupChoice, Grouping, Part
from autosched.space.host_arrays import HostSide
from autosched.space.kernel_space import KernelPlanner
from autosched.space.settings import Space
from autosched.space.summary import KernelSummary

_UNFUSED = "none"

SpaceOf = Callable[[KernelSummary, float, int], ComputeSpace]
"""Builds a compute's space from its summary, its share of the memory and its `unfused_leaves`."""


class Grouper:
    def __init__(
        self,
        function: func.FuncOp,
        machine: KernelPlanner,
        space: Space,
        shares: Mapping[str, float],
        space_of: SpaceOf,
        has_prefixes: bool,
    ) -> None:
        """`shares` divides the memory among the computes."""
        self._space, self._shares, self._space_of = space, shares, space_of
        self._machine, self._has_prefixes = machine, has_prefixes
        self._host = host = HostSide(function)
        self._unfused = {
            name: self._part(FusedGroup((name,), Schedule(), summary_of(compute, host, machine)), 0)
            for name, compute in computes_in(function).items()
        }
        self._sides = {name: self._sides_of(name) for name in self._unfused}

    def grouping(
        self, program: func.FuncOp, steps: Schedule, fuses: bool, is_greedy: bool = False
    ) -> Grouping:
        """`steps` have made the function of `program`.

        If it `is_greedy`, a group starts only at the first two segments, or where the longest one
        from such a start ends. The groups are then linear in the computes.
        """
        runs = segments(self._host.function) if fuses else [[name] for name in self._unfused]
        cut = [list(own) for run in runs for _, own in groupby(run, self._sides.get)]
        choices, starts = list[list[GroupChoice]](), {0, 1}
        for start in range(len(cut)):
            fuses_here = fuses and (start in starts or not is_greedy)
            choices.append(list(self._choices_at(cut, start, fuses_here)))
            if start in starts:
                starts.add(max((x.end for x in choices[-1] if x.is_filled), default=start + 1))
        pinned = {name for name in self._unfused if self._space.pin.get(name) == "host"}
        grouping = Grouping(program, steps, self._unfused, self._sides, pinned, cut, choices)
        grouping.host = self._host  # It need not apply the steps again.
        return grouping

    def _sides_of(self, name: str) -> tuple[bool, bool]:
        pin = self._space.pin.get(name)
        may_stay = pin == "host" or (pin is None and "host" in self._space.allow)
        return pin != "host" and not self._unfused[name].space.is_empty, may_stay

    def _choices_at(self, cut: list[list[str]], start: int, fuses: bool) -> Iterator[GroupChoice]:
        names = cut[start]
        on_device, on_host = self._sides[names[0]]
        side, until = f"{names[0]}.on_host", f"{names[0]}.fused_until"
        if on_device:
            yield GroupChoice(
                {side: False, until: _UNFUSED}, start + 1, [self._unfused[x] for x in names]
            )
        groups = fused_groups(self._host, cut[start:], self._machine, not self._space.min_occupancy)
        for count, group in groups if fuses and on_device else ():
            if not all(self._sides[name][0] for name in group.names):
                break
            # A fused group must keep as many leaves busy as its widest member could.
            leaves = max(self._unfused[name].space.most_leaves for name in group.names)
            if not (part := self._part(group, leaves)).space.is_empty:
                is_filled = part.space.most_leaves >= FILLED * leaves
                decisions = {side: False, until: group.names[-1]}
                yield GroupChoice(decisions, start + count, [part], is_filled=is_filled)
        if on_host:
            yield GroupChoice({side: True}, start + 1)

    def _part(self, group: FusedGroup, unfused_leaves: int) -> Part:
        share = sum(self._shares[name] for name in group.names)
        space = self._space_of(group.summary, share, unfused_leaves)
        return Part(group, space, f"{span_name(group.names)}." if self._has_prefixes else "")
