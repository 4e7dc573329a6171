"""The bounds with which the exact search skips most placements and mappings."""

from collections.abc import Iterator
from dataclasses import dataclass

from autosched.machines.aim.constants import Timing
from autosched.machines.aim.cost.bounds import mapping_bound, placement_bound
from autosched.machines.aim.layout.mapping import MacKernel
from autosched.machines.aim.space.kernel_space import MappingSpace
from autosched.machines.aim.space.summary import problem_of
from autosched.space.batch import PlanBatch
from autosched.space.plan import Plan
from autosched.store.trial import Parameters
from autosched.targets.batched import Batched


@dataclass(eq=False)
class BoundedMappingSpace(MappingSpace):
    timing: Timing
    cycle_s: float

    def bound(self, batch: PlanBatch) -> Batched:
        return placement_bound(problem_of(batch, self.chip), self.chip, self.timing) * self.cycle_s

    def ranked(self, plan: Plan) -> Iterator[tuple[float, Parameters | None]]:
        if not self.fits(plan.shape):
            return
        problem, mappings = problem_of(plan, self.chip), self.mappings(plan.shape)
        bounds = [mapping_bound(MacKernel(problem, x, self.chip), self.timing) for x in mappings]
        for number in sorted(range(len(bounds)), key=bounds.__getitem__):
            yield bounds[number] * self.cycle_s, mappings[number]._asdict()
