"""One compute of a candidate, as the search of a whole program sees it."""

from functools import cached_property
from math import inf
from typing import Protocol

from autosched.objectives.device.model import DeviceModel, breakdown_of
from autosched.objectives.estimate.candidate import candidate_cost
from autosched.objectives.floors.compute import Setting
from autosched.search.exact.branch_and_bound import ComputeSearch, Found
from autosched.search.exact.effort import Effort
from autosched.space.host_plan import AnyPlan, HostPlan
from autosched.space.plan import Plan


class Link(Protocol):
    """A plan's price is the least that it adds to any candidate of which the link is a part."""

    found: Found | None
    """Its best plans, once it has been searched."""

    @property
    def floor(self) -> float:
        """No plan has a lower price. Searching raises it."""
        ...

    def search(self, effort: Effort) -> None: ...

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        """Return the plans that are worth joining with those of other links."""
        ...

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        """Return its best plan that spreads each class as the leader does, if there is one."""
        ...

    def below(self, ceiling: float, effort: Effort) -> Found: ...


_OWN_PLANS = 3


class DeviceLink:
    def __init__(self, search: ComputeSearch, setting: Setting) -> None:
        self._search, self._setting = search, setting
        self.found: Found | None = None
        self._apart: Found | None = None

    @property
    def floor(self) -> float:
        return self.found.floor if self.found else self._root_floor

    @cached_property
    def _root_floor(self) -> float:
        return self._search.root_floor(self._setting)

    def search(self, effort: Effort) -> None:
        self.found = self._search.run(self._setting, effort)

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        """Its best plans may count on operands that then do not stay, so the best without join."""
        assert self.found is not None
        if self._setting.staying and self._apart is None:
            self._apart = self._search.run(self._setting._replace(staying=frozenset()), effort)
        apart = self._apart.best(_OWN_PLANS) if self._apart else []
        return list(dict.fromkeys((*self.found.best(_OWN_PLANS), *apart)))

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        placement = self._search.space.placement_like(leader)
        return [*self._search.plans_at(placement, self._setting, effort)] if placement else []

    def below(self, ceiling: float, effort: Effort) -> Found:
        return self._search.run(self._setting, effort, ceiling, margin=inf)


class HostLink:
    def __init__(self, plan: HostPlan, model: DeviceModel) -> None:
        self._plan = plan
        self.floor = sum(breakdown_of(candidate_cost([plan]).profile(), model.values))
        self.found: Found | None = Found({plan: self.floor}, self.floor, is_complete=True)

    def search(self, effort: Effort) -> None:
        """There is only one plan."""

    def candidates(self, effort: Effort) -> list[AnyPlan]:
        return [self._plan]

    def following(self, leader: Plan, effort: Effort) -> list[AnyPlan]:
        return []

    def below(self, ceiling: float, effort: Effort) -> Found:
        assert self.found is not None
        return self.found
