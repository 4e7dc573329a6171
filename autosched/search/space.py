"""All legal schedules of a program on a target."""

from functools import cache
from typing import Any

from xdsl.dialects import func

from autosched.backend.host import total_memory
from autosched.config.sections import Space
from autosched.errors import InputError
from autosched.ir.compute import computes_in
from autosched.ir.dtypes import bytes_of
from autosched.ir.effects import resident_arguments
from autosched.ir.views import root_of
from autosched.schedule.schedule import Schedule, entries_of
from autosched.search.apart import take_apart
from autosched.search.plan import schedule_of_plan
from autosched.search.task import Task, task_of
from autosched.search.task_space import Budget, TaskSpace
from autosched.search.tree import Option, Product, walk
from autosched.store.trial import Candidate, Parameters
from autosched.targets.target import Target


class EmptySpace(InputError):
    """No schedule keeps within the limits of the target and the space."""


class ProgramSpace:
    """Counted and sampled by arithmetic on the tasks; a point becomes IR only to be measured."""

    def __init__(self, function: func.FuncOp, target: Target, space: Space) -> None:
        self._preparation, function = take_apart(function, list(computes_in(function)))
        computes, resident = computes_in(function), resident_arguments(function)
        weights = {
            name: sum(bytes_of(root_of(o.host).type) for o in compute.distribution) + 1
            for name, compute in computes.items()
        }

        @cache
        def space_of(task: Task, share: float) -> TaskSpace:
            budget = Budget(int(target.memory * share), int(total_memory() / 2 * share))
            return TaskSpace(task, target, space, budget)

        self._spaces: dict[str, TaskSpace] = {}
        for name, compute in computes.items():
            # Buffers may stay on the device while other computes run, so each has its own share.
            share = (1 / len(weights) + weights[name] / sum(weights.values())) / 2
            self._spaces[name] = found = space_of(task_of(compute, resident), share)
            if not found.tree.size:
                what = name if len(computes) > 1 else "the workload"
                raise EmptySpace(f"no schedule of {what} fits the target: {found.obstacle()}")
        self.tree = Product(
            tuple(Product((s.tree,), self._prefix(n)) for n, s in self._spaces.items())
        )

    def _prefix(self, name: str) -> str:
        return f"{name}." if len(self._spaces) > 1 else ""

    def baseline(self) -> Parameters:
        wanted = {
            self._prefix(name) + decision: option
            for name, space in self._spaces.items()
            for decision, option in space.baseline().items()
        }

        def pick(name: str, options: list[Option], _: list[int]) -> int:
            return options.index(wanted[name]) if name in wanted else 0

        return walk(self.tree, pick)

    def candidate(self, point: Parameters, is_baseline: bool = False) -> tuple[Candidate, Schedule]:
        schedule, computes = self._preparation, dict[str, Any]()
        for name, space in self._spaces.items():
            prefix = self._prefix(name)
            plan = space.plan(
                {k.removeprefix(prefix): v for k, v in point.items() if k.startswith(prefix)}
            )
            schedule += schedule_of_plan(plan, name)
            computes[name] = plan.describe()
        steps = "; ".join(map(str, entries_of(schedule)))
        description = {"format": 1, "computes": computes}
        return Candidate(point, str(schedule), steps, description, is_baseline), schedule
