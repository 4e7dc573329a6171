"""What a space asks of a family: which computes it takes, and the decisions below a placement."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import func

from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.kernel import Kernel
from autosched.schedule.schedule import Schedule
from autosched.space.batch import PlanBatch
from autosched.space.budget import Budget
from autosched.space.placements import Placement
from autosched.space.plan import KernelShape, Plan, level_of
from autosched.space.settings import Space
from autosched.space.summary import KernelSummary
from autosched.space.summary_reader import SummaryReader
from autosched.space.tree import DONE, Tree, points_of
from autosched.store.trial import Parameters
from autosched.targets.alignment import slot_bytes
from autosched.targets.batched import Batched
from autosched.targets.target import Target

COMPACT = "compact"
"""A kernel's decision that no tree offers: the higher it is, the more speed is given up for less
code. It is set only where the kernels of a program overflow the instruction memory together."""


@dataclass(eq=False)
class KernelSpace:
    """The decisions of one compute's kernel. This base has none, and stages nothing."""

    summary: KernelSummary
    target: Target
    space: Space
    budget: Budget

    def memory_of(self, shape: KernelShape, combines: bool, is_locked: bool) -> int:
        """Return the least that the buffers take of one memory, under any decisions."""
        target, sharing = self.target, dict(shape.sharing)
        return sum(
            slot_bytes(buffer.shape(shape.sizes), buffer.itemsize, target)
            * target.copies(shape.units, target.memory_level, level_of(buffer, sharing, is_locked))
            * (2 if combines and buffer.is_output else 1)
            for buffer in self.summary.buffers
        )

    def fits(self, shape: KernelShape) -> bool:
        """Whether `tree` has a point. It is asked far more often."""
        return self.target.scratchpad_level is None

    def why_not(self) -> str:
        """Say which limit leaves no kernel."""
        return f"{self.target.family} stages no data, so its targets may have no scratchpad"

    def tree(self, shape: KernelShape, is_counted: bool) -> Tree:
        """Return the decisions. Unless it `is_counted`, the tree's size may be an estimate."""
        return DONE

    @cached_property
    def is_slow_to_count(self) -> bool:
        return False

    def baseline(self, shape: KernelShape) -> Parameters:
        """Return what a competent, fixed compiler pass would decide."""
        return next(points_of(self.tree(shape, False)))

    def completed(self, plan: Plan) -> Plan:
        """Return the plan with all that follows from its `decisions`."""
        return plan

    @property
    def compactions(self) -> int:
        """The highest `COMPACT` that `completed` takes."""
        return 0

    def steps(self, schedule: Schedule, plan: Plan) -> Schedule:
        """Add the steps that carry out the kernel's decisions. The compute is placed already."""
        return schedule

    def choice_of(self, decision: str) -> str:
        """Name the choice that a decision is part of. An ablation sets back one at a time."""
        return decision

    def bound(self, batch: PlanBatch) -> Batched:
        """Return the least price of one launch without its overhead, under any decisions."""
        return 0

    def ranked(self, plan: Plan) -> Iterator[tuple[float, Parameters | None]]:
        """Yield all decisions of a plan that has none yet, by rising `bound` under them.

        None stands for decisions that turn out not to fit.
        """
        return ((0, point) for point in points_of(self.tree(plan.shape, False)))

    def context(self, placement: Placement) -> Hashable:
        """Return what a kernel's price depends on, of the levels above a unit.

        The exact search finds the best decisions once for all placements that agree in this.
        """
        return placement.factors

    @property
    def parts(self) -> int:
        """What pricing a kernel takes is about in proportion to this."""
        return len(self.summary.buffers)


class KernelPlanner(ABC):
    """The part of `machines.family.Machine` that a space uses."""

    target: Target

    def why_not_offload(self, kernel: Kernel) -> str | None:
        """Return why the device cannot run a kernel.

        A compute that is refused stays on the host, and a fused one is not offered. Each launch of
        lowered IR is asked about too, since a user may have scheduled it.
        """
        return None

    def refusals(self, function: func.FuncOp) -> dict[str, str]:
        """Return that reason for each compute of a function that has one."""
        with read_only():
            reasons = {name: self.why_not_offload(op) for name, op in computes_in(function).items()}
        return {name: reason for name, reason in reasons.items() if reason}

    def select_instructions(self, function: func.FuncOp) -> Schedule:
        """Return the steps that make arithmetic cheaper under every placement."""
        return Schedule()

    def summary_of(self, reader: SummaryReader) -> KernelSummary:
        """Read a compute once. Its IR may change afterwards.

        A family whose leaves `may_combine` their partial results must also complete and count
        each plan's `combining`.
        """
        return reader.summary(may_combine=False)

    @abstractmethod
    def kernel_space(self, summary: KernelSummary, space: Space, budget: Budget) -> KernelSpace: ...


def without_compaction(point: Parameters) -> Parameters:
    """Return the point of the space from which one with less code was made."""
    return {name: x for name, x in point.items() if name.rpartition(".")[2] != COMPACT}
