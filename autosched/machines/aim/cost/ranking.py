"""The bounds with which the exact search skips most placements and mappings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from autosched.machines.aim.constants import Timing
from autosched.machines.aim.cost.bounds import LeastWork, mapping_bound, placement_bound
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
    price_of: Callable[[LeastWork], Batched]

    def bound(self, batch: PlanBatch) -> Batched:
        return self.price_of(placement_bound(problem_of(batch, self.chip), self.chip, self.timing))

    def ranked(self, plan: Plan) -> Iterator[tuple[float, Parameters | None]]:
        if not self.fits(plan.shape):
            return
        problem, mappings = problem_of(plan, self.chip), self.mappings(plan.shape)
        kernels = (MacKernel(problem, mapping, self.chip) for mapping in mappings)
        bounds = [self.price_of(mapping_bound(kernel, self.timing)) for kernel in kernels]
        for number in sorted(range(len(bounds)), key=bounds.__getitem__):
            yield bounds[number], mappings[number]._asdict()
