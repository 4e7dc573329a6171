"""The fastest points of a program's space. Its variants are searched by rising lower bound."""

from math import inf

from autosched.machines.family import Machine
from autosched.search.exact.branch_and_bound import FEW
from autosched.search.exact.effort import Effort
from autosched.search.exact.kernels import TIE
from autosched.search.exact.sequences import PlanSequence, PlanSequences
from autosched.search.exact.subproblems import Subproblem
from autosched.search.exact.variants import ProgramVariant, ProgramVariants
from autosched.space.plan import Plan
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import Optimum, Parameters

_VARIANT_SHARE, _PROOF_SHARE = 0.5, 0.3
"""Of the effort that is left, what a variant's computes may take, and what its proof may."""
_MOST_VARIANTS = 64


def optimum_of(space: ProgramSpace, machine: Machine, effort: Effort) -> Optimum:
    """The device is searched first, so that adding the host never makes a space worse."""
    search, more = _ProgramSearch(space, machine), effort.anew(_VARIANT_SHARE)
    for point in space.first_points(on_host=False):
        search.note(point, effort)
    bound = search.run(effort, may_stay=False)
    on_device = search.best_points()[0]
    if "host" in space.space.allow:
        for point in space.points_on_host():
            search.note(point, more)
        bound = search.run(more, may_stay=True)
    return Optimum(search.best_points(), on_device, bound, bound >= search.sequences.best * TIE)


class _ProgramSearch:
    def __init__(self, space: ProgramSpace, machine: Machine) -> None:
        self._space, self._variants, self.sequences = (
            space,
            ProgramVariants(space, machine),
            PlanSequences(machine),
        )
        self._origins: dict[PlanSequence, Parameters | ProgramVariant] = {}
        self._bounds: dict[tuple[Subproblem, ...], float] = {}
        """That of each variant which has been searched."""

    def note(self, point: Parameters, effort: Effort) -> None:
        self._origins[sequence := tuple(self._space.plans(point))] = point
        self.sequences.note(sequence, effort)

    def run(self, effort: Effort, may_stay: bool) -> float:
        """Search until no variant can be better or the effort is spent, and return the bound."""
        before = len(self._bounds)
        while variant := self._variants.lowest(self._bounds, may_stay, self.sequences.best * TIE):
            searched = len(self._bounds) - before
            is_over = effort.is_spent or searched >= _MOST_VARIANTS
            if searched and (is_over or variant.bound >= self.sequences.best * TIE):
                break
            if self._search_subproblems(variant, effort) and searched and not effort.is_spent:
                continue  # Its bound has risen, so another variant may now be lower.
            self._bounds[variant.subproblems] = self._search_sequences(variant, effort)
            self._origins = dict.fromkeys(self.sequences.prices, variant) | self._origins
        return min(variant.bound if variant else inf, self.sequences.best, *self._bounds.values())

    def _search_subproblems(self, variant: ProgramVariant, effort: Effort) -> bool:
        """Search each subproblem by itself, and return whether any was new."""
        new = [subproblem for subproblem in variant.subproblems if subproblem.found is None]
        is_only = not self._space.has_several and len(self._space.groupings) == 1
        effort = effort.part(1 if is_only else _VARIANT_SHARE)
        for number, subproblem in enumerate(new):
            subproblem.search(effort.part(1 / (len(new) - number)))
        return bool(new)

    def _search_sequences(self, variant: ProgramVariant, effort: Effort) -> float:
        """Price the variant's best sequences, and return a bound of all."""
        if len(variant.subproblems) > 1:
            self.sequences.join(variant.subproblems, effort.part(_VARIANT_SHARE))
            return self.sequences.close(variant.subproblems, effort.part(_PROOF_SHARE))
        for found in (subproblem.found for subproblem in variant.subproblems if subproblem.found):
            for plan in found.best(FEW):
                self.sequences.note((plan,), effort)
        return variant.bound

    def best_points(self) -> list[Parameters]:
        points, prices = list[Parameters](), self.sequences.prices
        for point in map(self._point, sorted(prices, key=prices.__getitem__)):
            if point not in points:
                points.append(point)
            if len(points) == FEW:
                break
        return points

    def _point(self, sequence: PlanSequence) -> Parameters:
        if not isinstance(variant := self._origins[sequence], ProgramVariant):
            return variant
        wanted, plans = (
            dict(variant.decisions),
            (plan for plan in sequence if isinstance(plan, Plan)),
        )
        for part, plan in zip(variant.parts, plans, strict=True):
            wanted |= part.prefixed(part.space.point_of(plan))
        return nearest(self._space.tree, wanted)
