"""The fastest points of a program's space: which computes are fused, and the plans of them all.

A *route* is one way to recompute, narrow and fuse. Its floor is the sum of its computes' floors,
and the lowest is found by dynamic programming. Only the computes of that route are searched.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from heapq import heappop, heappush
from itertools import count
from math import inf
from typing import NamedTuple

from autosched.objectives.device.model import DeviceModel
from autosched.objectives.floors.compute import ComputeFloor, Setting
from autosched.search.exact.branch_and_bound import TIE, ComputeSearch, Found
from autosched.search.exact.chains import Chain, Chains, Link
from autosched.search.exact.effort import Effort
from autosched.space.compute_space import ComputeSpace
from autosched.space.grouping import Grouping, Part
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import Optimum, Parameters

_BEST_FEW = 8
_ROUTE_SHARE, _PROOF_SHARE = 0.5, 0.3
"""Of the effort that is left, what a route's computes may take, and what its proof may."""
_MOST_ROUTES = 64


class _Route(NamedTuple):
    decisions: Parameters
    parts: tuple[Part, ...]
    links: tuple[Link, ...]


def optimum_of(space: ProgramSpace, model: DeviceModel, effort: Effort) -> Optimum:
    return _ProgramSearch(space, model, effort).run()


class _ProgramSearch:
    def __init__(self, space: ProgramSpace, model: DeviceModel, effort: Effort) -> None:
        self._space, self._model, self._effort = space, model, effort
        self._chains, self._points = Chains(model), dict[Chain, Parameters | _Route]()
        self._found: dict[Link, Found] = {}
        self._closed: dict[tuple[Link, ...], float] = {}
        """The floor of each route that has been searched."""
        self._search_of, self._root_floor = cache(self._search_of), cache(self._root_floor)
        self._steps = cache(self._steps)

    def run(self) -> Optimum:
        chains = self._chains
        for point in self._space.first_points():
            self._points[chain := tuple(self._space.plans(point))] = point
            chains.note(chain, self._effort)
        while True:
            floor, route = self._lowest_route()
            is_over = self._effort.is_spent or len(self._closed) >= _MOST_ROUTES
            if route is None or (self._closed and (is_over or floor >= chains.best * TIE)):
                break
            self._search(route)
        best = sorted(chains.prices, key=chains.prices.__getitem__)
        points: list[Parameters] = []
        for point in map(self._point, best):
            points += [point] * (point not in points)
            if len(points) == _BEST_FEW:
                break
        floor = min(floor, chains.best, *self._closed.values())
        return Optimum(points, floor, is_proved=floor >= chains.best * TIE)

    def _point(self, chain: Chain) -> Parameters:
        if not isinstance(route := self._points[chain], _Route):
            return route
        wanted = dict(route.decisions)
        for part, plan in zip(route.parts, chain, strict=True):
            wanted |= part.prefixed(part.space.point_of(plan))
        return nearest(self._space.tree, wanted)

    def _search(self, route: _Route) -> None:
        """Search the route's computes. If that raises its floor, another may now be lower."""
        links, chains, effort = route.links, self._chains, self._effort
        share = _ROUTE_SHARE if self._space.has_several or len(self._space.variants) > 1 else 1
        if unsearched := [link for link in links if link not in self._found]:
            self._search_all(unsearched, effort.part(share))
            if self._closed and not effort.is_spent:
                return
        floors = [self._found[link].floor for link in links]
        if len(links) == 1:
            for plan in self._found[links[0]].best(_BEST_FEW):
                chains.note((plan,), effort)
            self._closed[links] = floors[0]
        else:
            apart = [link._replace(setting=link.apart) for link in links]
            self._search_all([x for x in apart if x not in self._found], effort.part(share))
            found = [[self._found[a], self._found[b]] for a, b in zip(links, apart, strict=True)]
            chains.join(links, found, effort)
            self._closed[links] = chains.close(links, floors, effort.part(_PROOF_SHARE))
        self._points |= {chain: route for chain in chains.prices if chain not in self._points}

    def _search_all(self, links: Sequence[Link], effort: Effort) -> None:
        for number, link in enumerate(links):
            own = effort.part(1 / (len(links) - number))
            self._found[link] = link.search.run(link.setting, own)

    def _floor(self, link: Link) -> float:
        return self._found[link].floor if link in self._found else self._root_floor(link)

    def _root_floor(self, link: Link) -> float:
        return link.search.root_floor(link.setting, self._effort)

    def _lowest_route(self) -> tuple[float, _Route | None]:
        """Return the route with the lowest floor that has not been searched, by A*."""

        @cache
        def rest(grouping: Grouping, start: int | None) -> float:
            if start is None:
                return 0
            return min(
                sum(map(self._floor, step.links)) + rest(grouping, end)
                for step, end in self._steps(grouping, start)
            )

        heap: list[tuple[float, int, float, Grouping, int | None, _Route]] = []
        order = count(0, -1)  # Among equals, the longest goes on.
        for decisions, grouping in self._space.variants:
            heappush(
                heap, (rest(grouping, 0), next(order), 0, grouping, 0, _Route(decisions, (), ()))
            )
        while heap:
            floor, _, spent, grouping, start, route = heappop(heap)
            if start is None and route.links not in self._closed:
                return floor, route
            for step, end in self._steps(grouping, start) if start is not None else ():
                longer = _Route(
                    route.decisions | step.decisions,
                    route.parts + step.parts,
                    route.links + step.links,
                )
                paid = spent + sum(map(self._floor, step.links))
                heappush(
                    heap, (paid + rest(grouping, end), next(order), paid, grouping, end, longer)
                )
        return inf, None

    def _steps(self, grouping: Grouping, start: int) -> list[tuple[_Route, int | None]]:
        return [
            (_Route(decisions, tuple(parts), tuple(self._links(grouping, parts))), end)
            for decisions, parts, end in grouping.steps_from(start)
        ]

    def _links(self, grouping: Grouping, parts: Sequence[Part]) -> Iterator[Link]:
        for part in parts:
            has_company = len(part.group.names) < len(grouping.unfused)
            setting = Setting(has_company, grouping.may_stay(part))
            yield Link(self._search_of(part.space), setting)

    def _search_of(self, space: ComputeSpace) -> ComputeSearch:
        return ComputeSearch(space, ComputeFloor(space, self._model))
