"""The variants of a program in its space, and the one with the lowest bound.

A *program variant* fixes the rewrites of the whole program, the side of each compute, and fusion.
"""

from collections.abc import Collection, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count, product
from math import inf
from typing import NamedTuple

from autosched.cost.compute_bound import ComputeBound, Neighbours
from autosched.machines.family import Machine
from autosched.search.exact.branch_and_bound import ComputeSearch
from autosched.search.exact.subproblems import DeviceSubproblem, HostSubproblem, Subproblem
from autosched.space.compute_space import ComputeSpace
from autosched.space.grouping import GroupChoice, Grouping, Part
from autosched.space.host_runs import HostRuns
from autosched.space.program_space import ProgramSpace
from autosched.store.trial import Parameters


class ProgramVariant(NamedTuple):
    decisions: Parameters
    parts: tuple[Part, ...] = ()
    """Its computes on the device."""
    subproblems: tuple[Subproblem, ...] = ()

    def then(self, other: "ProgramVariant") -> "ProgramVariant":
        decisions = self.decisions | other.decisions
        return ProgramVariant(
            decisions, self.parts + other.parts, self.subproblems + other.subproblems
        )

    @property
    def bound(self) -> float:
        return sum(subproblem.bound for subproblem in self.subproblems)


class _SearchState(NamedTuple):
    grouping: Grouping
    segment: int
    is_single: bool
    """Whether the variant has at most one compute on the device, which needs no dispatch."""
    launched: int
    """How many computes it has there so far, counted up to two."""
    must_launch: bool = False
    """Whether a run on the host has just ended, which this segment would else be a part of."""


_LAUNCHED = ((True, 0), (True, 1), (False, 0), (False, 1), (False, 2))
"""The values that a state's `is_single` and `launched` can have together."""


class ProgramVariants:
    def __init__(self, space: ProgramSpace, machine: Machine) -> None:
        self._space, self._machine = space, machine
        self._edges, self._search_of = cache(self._edges), cache(self._search_of)
        self._device_subproblem, self._host_subproblem = (
            cache(self._device_subproblem),
            cache(self._host_subproblem),
        )

    def lowest(
        self, done: Collection[tuple[Subproblem, ...]], may_stay: bool, ceiling: float = inf
    ) -> ProgramVariant | None:
        """Return the variant with the lowest bound that is not done.

        Its runs on the host are priced, unless its bound reaches `ceiling` without them.
        Unless computes `may_stay`, only those are on the host that cannot be elsewhere.
        """
        while (variant := self._lowest(done, may_stay)) and variant.bound < ceiling:
            open_runs = [x for x in variant.subproblems if isinstance(x, HostSubproblem)]
            if not (open_runs := [run for run in open_runs if run.found is None]):
                break
            for run in open_runs:
                run.price()
        return variant

    def _lowest(
        self, done: Collection[tuple[Subproblem, ...]], may_stay: bool
    ) -> ProgramVariant | None:
        """Search by A*, with the bounds that the subproblems have now."""
        rest: dict[_SearchState, float] = {}
        heap: list[tuple[float, int, ProgramVariant, _SearchState]] = []
        order = count(0, -1)  # Among equals, the longest goes on.
        for decisions, grouping in self._space.groupings:
            if "all_on_host" in decisions and not may_stay:
                continue
            rest |= self._least_rests(grouping, may_stay)
            for start in (_SearchState(grouping, 0, is_single, 0) for is_single in (False, True)):
                heappush(heap, (rest[start], next(order), ProgramVariant(decisions), start))
        while heap and heap[0][0] < inf:
            _, _, variant, node = heappop(heap)
            if node.segment == len(node.grouping.choices) and variant.subproblems not in done:
                return variant
            for step, end in self._edges(node, may_stay):
                longer = variant.then(step)
                heappush(heap, (longer.bound + rest[end], next(order), longer, end))
        return None

    def _least_rests(self, grouping: Grouping, may_stay: bool) -> dict[_SearchState, float]:
        """Find the lowest bound from each node to the end, by dynamic programming."""
        rest, last = dict[_SearchState, float](), len(grouping.choices)
        for segment in range(last, -1, -1):
            for (is_single, launched), must_launch in product(_LAUNCHED, (False, True)):
                node = _SearchState(grouping, segment, is_single, launched, must_launch)
                if segment == last:
                    rest[node] = 0 if is_single or launched == 2 else inf
                else:
                    edges = (edge for edge in self._edges(node, may_stay) if rest[edge[1]] < inf)
                    rest[node] = min((step.bound + rest[end] for step, end in edges), default=inf)
        return rest

    def _edges(
        self, node: _SearchState, may_stay: bool
    ) -> list[tuple[ProgramVariant, _SearchState]]:
        grouping, found = node.grouping, list[tuple[ProgramVariant, _SearchState]]()
        choices = grouping.choices[node.segment] if node.segment < len(grouping.choices) else []
        for chosen in (chosen for chosen in choices if chosen.parts):
            launched = node.launched + len(chosen.parts)
            if launched < 2 or not node.is_single:
                step = ProgramVariant(
                    chosen.decisions, tuple(chosen.parts), tuple(self._subproblems(node, chosen))
                )
                end = _SearchState(grouping, chosen.end, node.is_single, min(launched, 2))
                found.append((step, end))
        if choices and not node.must_launch and grouping.host_runs.may_start(node.segment):
            found += self._host_edges(node, may_stay)
        return found

    def _host_edges(
        self, node: _SearchState, may_stay: bool
    ) -> Iterator[tuple[ProgramVariant, _SearchState]]:
        """A run on the host is fused, so it is one edge however many segments it has."""
        runs, decisions = node.grouping.host_runs, Parameters()
        last = runs.block_ends[node.segment]
        for choices in node.grouping.choices[node.segment : last]:
            if (chosen := choices[-1]).parts or (len(choices) > 1 and not may_stay):
                return
            decisions = decisions | chosen.decisions
            if runs.may_end(chosen.end):
                subproblem = self._host_subproblem(runs, node.segment, chosen.end)
                end = node._replace(segment=chosen.end, must_launch=chosen.end < last)
                yield ProgramVariant(decisions, (), (subproblem,)), end

    def _subproblems(self, node: _SearchState, chosen: GroupChoice) -> Iterator[Subproblem]:
        for part in chosen.parts:
            neighbours = (
                Neighbours() if node.is_single else Neighbours(True, node.grouping.staying(part))
            )
            yield self._device_subproblem(part.space, neighbours)

    def _device_subproblem(self, space: ComputeSpace, neighbours: Neighbours) -> DeviceSubproblem:
        return DeviceSubproblem(self._search_of(space), neighbours)

    def _host_subproblem(self, runs: HostRuns, start: int, end: int) -> HostSubproblem:
        return HostSubproblem(runs, start, end, self._machine)

    def _search_of(self, space: ComputeSpace) -> ComputeSearch:
        return ComputeSearch(space, ComputeBound(space, self._machine))
