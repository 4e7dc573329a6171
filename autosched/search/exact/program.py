"""The fastest points of a program's space. Routes are searched in the order of their floors."""

from math import inf

from autosched.objectives.device.model import DeviceModel
from autosched.search.exact.branch_and_bound import FEW
from autosched.search.exact.chains import Chain, Chains
from autosched.search.exact.effort import Effort
from autosched.search.exact.kernels import TIE
from autosched.search.exact.links import Link
from autosched.search.exact.routes import Route, Routes
from autosched.space.plan import Plan
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import Optimum, Parameters

_ROUTE_SHARE, _PROOF_SHARE = 0.5, 0.3
"""Of the effort that is left, what a route's computes may take, and what its proof may."""
_MOST_ROUTES = 64


def optimum_of(space: ProgramSpace, model: DeviceModel, effort: Effort) -> Optimum:
    """The device is searched first, so that adding the host never makes a space worse."""
    search, more = _ProgramSearch(space, model), effort.anew(_ROUTE_SHARE)
    for point in space.first_points(on_host=False):
        search.note(point, effort)
    floor = search.run(effort, may_stay=False)
    on_device = search.best_points()[0]
    if "host" in space.space.allow:
        search.note(space.on_host(), more)
        floor = search.run(more, may_stay=True)
    return Optimum(search.best_points(), on_device, floor, floor >= search.chains.best * TIE)


class _ProgramSearch:
    def __init__(self, space: ProgramSpace, model: DeviceModel) -> None:
        self._space, self._routes, self.chains = space, Routes(space, model), Chains(model)
        self._origins: dict[Chain, Parameters | Route] = {}
        self._floors: dict[tuple[Link, ...], float] = {}
        """That of each route which has been searched."""

    def note(self, point: Parameters, effort: Effort) -> None:
        self._origins[chain := tuple(self._space.plans(point))] = point
        self.chains.note(chain, effort)

    def run(self, effort: Effort, may_stay: bool) -> float:
        """Search until no route can be better or the effort is spent, and return the floor."""
        before = len(self._floors)
        while route := self._routes.lowest(self._floors, may_stay):
            searched = len(self._floors) - before
            is_over = effort.is_spent or searched >= _MOST_ROUTES
            if searched and (is_over or route.floor >= self.chains.best * TIE):
                break
            if self._search_links(route, effort) and searched and not effort.is_spent:
                continue  # Its floor has risen, so another route may now be lower.
            self._floors[route.links] = self._search_chains(route, effort)
            self._origins = dict.fromkeys(self.chains.prices, route) | self._origins
        return min(route.floor if route else inf, self.chains.best, *self._floors.values())

    def _search_links(self, route: Route, effort: Effort) -> bool:
        """Search each link by itself, and return whether any was new."""
        new = [link for link in route.links if link.found is None]
        is_only = not self._space.has_several and len(self._space.variants) == 1
        effort = effort.part(1 if is_only else _ROUTE_SHARE)
        for number, link in enumerate(new):
            link.search(effort.part(1 / (len(new) - number)))
        return bool(new)

    def _search_chains(self, route: Route, effort: Effort) -> float:
        """Price the route's best chains, and return a floor of all."""
        if len(route.links) > 1:
            self.chains.join(route.links, effort.part(_ROUTE_SHARE))
            return self.chains.close(route.links, effort.part(_PROOF_SHARE))
        for found in (link.found for link in route.links if link.found):
            for plan in found.best(FEW):
                self.chains.note((plan,), effort)
        return route.floor

    def best_points(self) -> list[Parameters]:
        points, prices = list[Parameters](), self.chains.prices
        for point in map(self._point, sorted(prices, key=prices.__getitem__)):
            points += [point] * (point not in points)
            if len(points) == FEW:
                break
        return points

    def _point(self, chain: Chain) -> Parameters:
        if not isinstance(route := self._origins[chain], Route):
            return route
        wanted, plans = dict(route.decisions), (plan for plan in chain if isinstance(plan, Plan))
        for part, plan in zip(route.parts, plans, strict=True):
            wanted |= part.prefixed(part.space.point_of(plan))
        return nearest(self._space.tree, wanted)
