"""The plans of several computes, chosen together, since a tensor may stay on the device."""

from collections.abc import Iterator, Sequence
from math import inf

from autosched.objectives.device.model import DeviceModel, breakdown_of
from autosched.objectives.estimate.candidate import candidate_cost
from autosched.search.exact.branch_and_bound import Found
from autosched.search.exact.effort import Effort
from autosched.search.exact.kernels import TIE
from autosched.search.exact.links import Link
from autosched.space.host_plan import AnyPlan
from autosched.space.plan import Plan

_STATES = 8
"""So many partial chains are carried on."""
_STEP_SECONDS = 1e-4
"""About what the estimate of a chain takes for each of its plans."""

Chain = tuple[AnyPlan, ...]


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

    def join(self, links: Sequence[Link], effort: Effort) -> None:
        """Join plans by dynamic programming, with the last compute's plan as the state.

        A compute takes one of its own best plans, or the placement of a neighbour's.
        """
        own = [link.candidates(effort.part(1 / (len(links) - n))) for n, link in enumerate(links)]
        for n in reversed(range(len(links) - 1)):
            leaders = dict.fromkeys(
                x for x in own[n + 1][::3] + own[n + 1][-1:] if isinstance(x, Plan)
            )
            own[n] += [plan for leader in leaders for plan in links[n].following(leader, effort)]
        states: list[Chain] = [()]
        for link, plans in zip(links, own, strict=True):
            best: dict[AnyPlan, tuple[float, Chain]] = {}
            for chain in states:
                last = [plan for plan in chain if isinstance(plan, Plan)][-1:]
                following = link.following(last[0], effort) if last else []
                for plan in (*plans, *following):
                    price = self._price((*chain, plan), effort)
                    if price < best.get(plan, (inf,))[0]:
                        best[plan] = price, (*chain, plan)
            states = [chain for _, chain in sorted(best.values(), key=lambda x: x[0])[:_STATES]]
        for chain in states:
            self.note(chain, effort)

    def close(self, links: Sequence[Link], effort: Effort) -> float:
        """Try all chains whose links' prices add up to less than the best. Return a floor of
        all chains, which is the best price if the effort has sufficed."""
        floors, found = [link.floor for link in links], list[Found]()
        if (least := sum(floors)) >= self.best * TIE:
            return least
        for link in links:
            found.append(link.below(self.best - (least - link.floor), effort))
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
        options: Sequence[tuple[list[AnyPlan], dict[AnyPlan, float]]],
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
