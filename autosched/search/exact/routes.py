"""The routes through a program's space, and the lowest of them by their floors.

A *route* is one way to recompute, to narrow, to leave computes on the host and to fuse the others.
"""

from collections.abc import Collection, Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from autosched.objectives.device.model import DeviceModel
from autosched.objectives.floors.compute import ComputeFloor, Setting
from autosched.search.exact.branch_and_bound import ComputeSearch
from autosched.search.exact.links import DeviceLink, HostLink, Link
from autosched.space.compute_space import ComputeSpace
from autosched.space.grouping import Grouping, Part, Way
from autosched.space.host_plan import HostPlan
from autosched.space.program_space import ProgramSpace
from autosched.store.trial import Parameters


class Route(NamedTuple):
    decisions: Parameters
    parts: tuple[Part, ...] = ()
    """Its computes on the device."""
    links: tuple[Link, ...] = ()

    def then(self, other: "Route") -> "Route":
        decisions = self.decisions | other.decisions
        return Route(decisions, self.parts + other.parts, self.links + other.links)

    @property
    def floor(self) -> float:
        return sum(link.floor for link in self.links)


class _Node(NamedTuple):
    grouping: Grouping
    segment: int
    is_single: bool
    """Whether the route has at most one compute on the device, which takes no launch argument."""
    launched: int
    """How many computes it has there so far, counted up to two."""


class Routes:
    def __init__(self, space: ProgramSpace, model: DeviceModel) -> None:
        self._space, self._model = space, model
        self._edges, self._search_of = cache(self._edges), cache(self._search_of)
        self._device_link, self._host_link = cache(self._device_link), cache(self._host_link)

    def lowest(self, done: Collection[tuple[Link, ...]], may_stay: bool) -> Route | None:
        """Return the route with the lowest floor that is not done, by A*.

        Unless computes `may_stay`, only those are on the host that cannot be elsewhere.
        """
        rest: dict[_Node, float] = {}
        heap: list[tuple[float, int, Route, _Node]] = []
        order = count(0, -1)  # Among equals, the longest goes on.
        for decisions, grouping in self._space.variants:
            if decisions["all_on_host"] and not may_stay:
                continue
            rest |= self._least_rests(grouping, may_stay)
            for start in (_Node(grouping, 0, is_single, 0) for is_single in (False, True)):
                heappush(heap, (rest[start], next(order), Route(decisions), start))
        while heap and heap[0][0] < inf:
            _, _, route, node = heappop(heap)
            if node.segment == len(node.grouping.ways) and route.links not in done:
                return route
            for step, end in self._edges(node, may_stay):
                longer = route.then(step)
                heappush(heap, (longer.floor + rest[end], next(order), longer, end))
        return None

    def _least_rests(self, grouping: Grouping, may_stay: bool) -> dict[_Node, float]:
        """Find the lowest floor from each node to the end, by dynamic programming."""
        rest, last = dict[_Node, float](), len(grouping.ways)
        for segment in range(last, -1, -1):
            for is_single, launched in ((True, 0), (True, 1), (False, 0), (False, 1), (False, 2)):
                node = _Node(grouping, segment, is_single, launched)
                if segment == last:
                    rest[node] = 0 if is_single or launched == 2 else inf
                else:
                    edges = (edge for edge in self._edges(node, may_stay) if rest[edge[1]] < inf)
                    rest[node] = min((step.floor + rest[end] for step, end in edges), default=inf)
        return rest

    def _edges(self, node: _Node, may_stay: bool) -> list[tuple[Route, _Node]]:
        grouping, found = node.grouping, list[tuple[Route, _Node]]()
        ways = grouping.ways[node.segment] if node.segment < len(grouping.ways) else []
        for way in (way for way in ways if may_stay or way.parts or len(ways) == 1):
            launched = node.launched + len(way.parts)
            if launched < 2 or not node.is_single:
                step = Route(way.decisions, tuple(way.parts), tuple(self._links(node, way)))
                found.append((step, node._replace(segment=way.end, launched=min(launched, 2))))
        return found

    def _links(self, node: _Node, way: Way) -> Iterator[Link]:
        for part in way.parts:
            setting = Setting() if node.is_single else Setting(True, node.grouping.staying(part))
            yield self._device_link(part.space, setting)
        yield from map(self._host_link, way.on_host)

    def _device_link(self, space: ComputeSpace, setting: Setting) -> DeviceLink:
        return DeviceLink(self._search_of(space), setting)

    def _host_link(self, plan: HostPlan) -> HostLink:
        return HostLink(plan, self._model)

    def _search_of(self, space: ComputeSpace) -> ComputeSearch:
        return ComputeSearch(space, ComputeFloor(space, self._model))
