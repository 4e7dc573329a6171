"""One compute of a candidate, as the search of a whole program sees it."""

from functools import cached_property
from math import inf
from typing import Protocol

from autosched.cost.compute_bound import Neighbours
from autosched.cost.estimate import estimated_price
from autosched.machines.family import Machine
from autosched.search.exact.branch_and_bound import ComputeSearch, Found
from autosched.search.exact.effort import Effort
from autosched.space.host_plan import AnyPlan
from autosched.space.host_runs import HostRuns
from autosched.space.plan import Plan


class Subproblem(Protocol):
    """A plan's price is the least that it adds to any candidate that has this compute."""

    found: Found | None
    """Its best plans, once it has been searched."""

    @property
    def bound(self) -> float:
        """No plan has a lower price. Searching raises it."""
        ...

    def search(self, effort: Effort) -> None: ...

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        """Return the plans that are worth joining with those of other subproblems."""
        ...

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        """Return its best plan that spreads each class as the leader does, if there is one."""
        ...

    def below(self, ceiling: float, effort: Effort) -> Found: ...


_OWN_PLANS = 3


class DeviceSubproblem:
    def __init__(self, search: ComputeSearch, neighbours: Neighbours) -> None:
        self._search, self._neighbours = search, neighbours
        self.found: Found | None = None
        self._apart: Found | None = None

    @property
    def bound(self) -> float:
        return self.found.bound if self.found else self._root_bound

    @cached_property
    def _root_bound(self) -> float:
        return self._search.root_bound(self._neighbours)

    def search(self, effort: Effort) -> None:
        self.found = self._search.run(self._neighbours, effort)

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        """Its best plans may count on operands that then do not stay, so the best without join."""
        assert self.found is not None
        if self._neighbours.staying and self._apart is None:
            self._apart = self._search.run(self._neighbours._replace(staying=frozenset()), effort)
        apart = self._apart.best(_OWN_PLANS) if self._apart else []
        return list(dict.fromkeys((*self.found.best(_OWN_PLANS), *apart)))

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        placement = self._search.space.placement_like(leader)
        return [*self._search.plans_at(placement, self._neighbours, effort)] if placement else []

    def below(self, ceiling: float, effort: Effort) -> Found:
        return self._search.run(self._neighbours, effort, ceiling, margin=inf)


class HostSubproblem:
    """A run on the host. Fusing it takes time, so its bound is 0 until something asks for that."""

    def __init__(self, runs: HostRuns, start: int, end: int, machine: Machine) -> None:
        self._runs, self._span, self._machine = runs, (start, end), machine
        self.found: Found | None = None

    @property
    def bound(self) -> float:
        return self.price().bound if self._runs.is_planned(*self._span) else 0

    def price(self) -> Found:
        if self.found is None:
            plan = self._runs.plan(*self._span)
            price = estimated_price([plan], self._machine)
            self.found = Found({plan: price}, price, is_complete=True)
        return self.found

    def search(self, effort: Effort) -> None:
        self.price()

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        return self.price().best()

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        return []

    def below(self, ceiling: float, effort: Effort) -> Found:
        return self.price()
