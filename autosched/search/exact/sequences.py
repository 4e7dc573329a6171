"""The plans of several computes, chosen together, since a tensor may stay on the device."""

from collections.abc import Iterator, Sequence
from math import inf

from autosched.cost.estimate import estimated_cost, estimated_price, events_of
from autosched.machines.family import Machine
from autosched.search.exact.branch_and_bound import Found
from autosched.search.exact.effort import Effort
from autosched.search.exact.kernels import TIE
from autosched.search.exact.subproblems import Subproblem
from autosched.space.host_plan import AnyPlan
from autosched.space.plan import Plan
from autosched.targets.events import groups_of

_STATES = 8
"""So many partial sequences are carried on."""
_STEP_SECONDS = 1e-4
"""About what the estimate of a sequence takes for each of its plans."""

PlanSequence = tuple[AnyPlan, ...]


class PlanSequences:
    """Holds the estimate of every whole sequence that it has come across."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self.prices = machine, dict[PlanSequence, float]()
        self.best = inf

    def note(self, sequence: PlanSequence, effort: Effort) -> float:
        if sequence not in self.prices:
            self.prices[sequence] = self._price(sequence, effort)
            self.best = min(self.best, self.prices[sequence])
        return self.prices[sequence]

    def _price(self, sequence: PlanSequence, effort: Effort) -> float:
        effort.spend(_STEP_SECONDS * len(sequence))
        return estimated_price(sequence, self._machine)

    def join(self, subproblems: Sequence[Subproblem], effort: Effort) -> None:
        """Join plans by dynamic programming, with the last compute's plan as the state.

        A compute takes one of its own best plans, or the placement of a neighbour's.
        """
        own = [
            subproblem.candidates(effort.part(1 / (len(subproblems) - n)))
            for n, subproblem in enumerate(subproblems)
        ]
        for n in reversed(range(len(subproblems) - 1)):
            leaders = dict.fromkeys(
                x for x in own[n + 1][::3] + own[n + 1][-1:] if isinstance(x, Plan)
            )
            own[n] += [
                plan for leader in leaders for plan in subproblems[n].following(leader, effort)
            ]
        states: list[PlanSequence] = [()]
        for subproblem, plans in zip(subproblems, own, strict=True):
            best: dict[AnyPlan, tuple[float, PlanSequence]] = {}
            for sequence in states:
                last = [plan for plan in sequence if isinstance(plan, Plan)][-1:]
                following = subproblem.following(last[0], effort) if last else []
                for plan in (*plans, *following):
                    price = self._price((*sequence, plan), effort)
                    if price < best.get(plan, (inf,))[0]:
                        best[plan] = price, (*sequence, plan)
            states = [
                sequence for _, sequence in sorted(best.values(), key=lambda x: x[0])[:_STATES]
            ]
        for sequence in states:
            self.note(sequence, effort)

    def close(self, subproblems: Sequence[Subproblem], effort: Effort) -> float:
        """Try all sequences whose plans' prices add up to less than the best. Return a bound on
        all sequences, which is the best price if the effort has sufficed."""
        bounds, found = [subproblem.bound for subproblem in subproblems], list[Found]()
        if (least := sum(bounds)) >= self.best * TIE:
            return least
        for subproblem in subproblems:
            found.append(subproblem.below(self.best - (least - subproblem.bound), effort))
            if not found[-1].is_complete:
                return least
        bound = inf
        for sequence in self._below_best([(x.best(), x.prices) for x in found], bounds, (), 0):
            if effort.is_spent:
                return least
            bound = min(bound, self.note(sequence, effort) - self._owed_to_kernels(sequence))
        return min(bound, self.best)

    def _below_best(
        self,
        options: Sequence[tuple[list[AnyPlan], dict[AnyPlan, float]]],
        bounds: Sequence[float],
        sequence: PlanSequence,
        spent: float,
    ) -> Iterator[PlanSequence]:
        if len(sequence) == len(options):
            yield sequence
            return
        (plans, prices), later = options[len(sequence)], sum(bounds[len(sequence) + 1 :])
        for plan in plans:
            if spent + prices[plan] + later >= self.best * TIE:
                return
            yield from self._below_best(options, bounds, (*sequence, plan), spent + prices[plan])

    def _owed_to_kernels(self, sequence: PlanSequence) -> float:
        """Each plan has the kernel that is best for it alone. Return what others might save: the
        changes of binary, and the slower reading of operands that stay with gaps in them."""
        machine, events = self._machine, events_of(sequence, self._machine)
        alone = sum(estimated_cost([plan], machine).kernel_s for plan in sequence)
        seconds = max(machine.total(events).kernel_s - alone, 0)
        return seconds * machine.price_of_second(groups_of(events))
