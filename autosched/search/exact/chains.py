"""The plans of several computes, chosen together, since a tensor may stay on the device."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from autosched.objectives.device.model import DeviceModel, breakdown_of
from autosched.objectives.estimate.candidate import candidate_cost
from autosched.objectives.floors.compute import Setting
from autosched.search.exact.branch_and_bound import TIE, ComputeSearch, Found
from autosched.search.exact.effort import Effort
from autosched.space.plan import Plan

_OWN_PLANS, _STATES = 3, 8
"""Each compute brings so many plans of each kind, and so many partial chains are carried on."""
_STEP_SECONDS = 1e-4
"""About what the estimate of a chain takes for each of its plans."""

Chain = tuple[Plan, ...]


class Link(NamedTuple):
    """One compute of a chain."""

    search: ComputeSearch
    setting: Setting

    @property
    def apart(self) -> Setting:
        """Its setting if no operand stays on the device."""
        return Setting(self.setting.has_company)


class Chains:
    """Holds the estimate of every whole chain that it has come across."""

    def __init__(self, model: DeviceModel) -> None:
        self._model, self.prices = model, dict[Chain, float]()
        self.best = inf

    def note(self, chain: Chain, effort: Effort) -> float:
        if chain not in self.prices:
            self.prices[chain] = self._price(chain, effort)
            self.best = min(self.best, self.prices[chain])
        return self.prices[chain]

    def _price(self, chain: Chain, effort: Effort) -> float:
        effort.spend(_STEP_SECONDS * len(chain))
        profile = candidate_cost(chain, self._model.operand_bits).profile()
        return sum(breakdown_of(profile, self._model.values))

    def join(self, links: Sequence[Link], found: Sequence[Sequence[Found]], effort: Effort) -> None:
        """Join plans by dynamic programming, with the last compute's plan as the state.

        A compute takes one of its own best plans, or the placement of a neighbour's.
        """
        own = [[plan for x in kinds for plan in x.best(_OWN_PLANS)] for kinds in found]
        for n in reversed(range(len(links) - 1)):
            led = own[n + 1][::_OWN_PLANS] + own[n + 1][-1:]
            own[n] += [plan for other in led for plan in _following(links[n], other, effort)]
        states: list[Chain] = [()]
        for link, plans in zip(links, own, strict=True):
            best: dict[Plan, tuple[float, Chain]] = {}
            for chain in states:
                following = _following(link, chain[-1], effort) if chain else []
                for plan in (*plans, *following):
                    price = self._price((*chain, plan), effort)
                    if price < best.get(plan, (inf,))[0]:
                        best[plan] = price, (*chain, plan)
            states = [chain for _, chain in sorted(best.values(), key=lambda x: x[0])[:_STATES]]
        for chain in states:
            self.note(chain, effort)

    def close(self, links: Sequence[Link], floors: Sequence[float], effort: Effort) -> float:
        """Try all chains whose links' prices add up to less than the best. Return a floor of
        all chains, which is the best price if the effort has sufficed."""
        least, found = sum(floors), list[Found]()
        for link, floor in zip(links, floors, strict=True):
            ceiling = self.best - (least - floor)
            found.append(link.search.run(link.setting, effort, ceiling, margin=inf))
            if not found[-1].is_complete:
                return least
        floor = inf
        for chain in self._below_best([(x.best(), x.prices) for x in found], floors, (), 0):
            if effort.is_spent:
                return least
            floor = min(floor, self.note(chain, effort) - self._owed_to_tiles(chain))
        return min(floor, self.best)

    def _below_best(
        self,
        options: Sequence[tuple[list[Plan], dict[Plan, float]]],
        floors: Sequence[float],
        chain: Chain,
        spent: float,
    ) -> Iterator[Chain]:
        if len(chain) == len(options):
            yield chain
            return
        (plans, prices), later = options[len(chain)], sum(floors[len(chain) + 1 :])
        for plan in plans:
            if spent + prices[plan] + later >= self.best * TIE:
                return
            yield from self._below_best(options, floors, (*chain, plan), spent + prices[plan])

    def _owed_to_tiles(self, chain: Chain) -> float:
        """Each plan has the tile that is best for it alone. Return what others might save: the
        changes of binary, and the slower DMAs of operands that stay with gaps in them."""
        model = self._model
        profile = candidate_cost(chain, model.operand_bits).profile()
        alone = (candidate_cost([plan], model.operand_bits).profile() for plan in chain)
        kernels = sum(breakdown_of(x, model.values).kernel_s for x in alone)
        return max(breakdown_of(profile, model.values).kernel_s - kernels, 0)


def _following(link: Link, leader: Plan, effort: Effort) -> list[Plan]:
    """Return the link's best plan that spreads each class as the leader does, if there is one."""
    placement = link.search.space.placement_like(leader)
    return link.search.plans_at(placement, link.setting, effort) if placement else []
