"""The worker pool of a run: how many workers there are, and their limits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count

from autosched.computer import free_memory
from autosched.ir.dtypes import Array
from autosched.progress import phase
from autosched.runner.evaluator import Evaluator
from autosched.runner.worker import Worker, WorkerError, idle_cores
from autosched.schedule.schedule import Schedule
from autosched.store.trial import Measurement

WHOLE = ""
"""The name of the task that is the whole program."""

_GRACE_SECONDS = 2
"""A candidate keeps its time limit by itself where it can. This much later, it is killed."""


@dataclass(frozen=True)
class WorkerPool:
    evaluators: Mapping[str, Evaluator]
    """One for each task by its name, and always one for the whole program."""
    plain: Callable[[Sequence[Array]], object] | None
    """The whole program in plain numpy, if it is an einsum."""
    jobs: int = 1

    def workers(self) -> list[Worker]:
        """Return the workers of the search, which start at their first call."""
        objective, limit = self.evaluators[WHOLE].objective, self.evaluators[WHOLE].memory
        cores = idle_cores(self.jobs) if objective.executes else [None] * self.jobs
        memory = limit or free_memory() * min(1, 2 / self.jobs)  # They seldom peak together.
        limits_children = objective.is_external and limit is not None
        return [Worker(self, core, memory, limits_children) for core in cores]

    def final_worker(self) -> Worker:
        """Return a worker that holds all finalists at once, and so has no trial's limit."""
        return Worker(self, None, free_memory())

    def measure(
        self,
        worker: Worker,
        task: str,
        schedule: Schedule,
        description: Mapping[str, Any] | None,
        best_wall_s: float | None = None,
    ) -> Measurement:
        """Call the task's `Evaluator.measure` in a worker."""
        evaluator = self.evaluators[task]
        # A large program is priced here, so that its winner need not be rewritten again.
        is_kept = evaluator.objective.is_exact and evaluator.is_large and len(self.evaluators) > 1
        if is_kept:
            phase("pricing a schedule of the whole program, of %d steps", len(schedule))
        if evaluator.objective.runs_in_caller or is_kept:
            return evaluator.measure(schedule, description, best_wall_s)
        limit = evaluator.timeout and evaluator.timeout + _GRACE_SECONDS
        try:
            return worker.call(_measure, task, schedule, description, best_wall_s, timeout=limit)
        except WorkerError as error:
            return Measurement(error.state, problem=str(error))


def _measure(pool: WorkerPool, task: str, *arguments: Any) -> Measurement:
    return pool.evaluators[task].measure(*arguments)


def possible_jobs(wanted: int, needed_bytes: float) -> tuple[int, str]:
    """Return how many timing workers of `needed_bytes` each can run, and what limits them."""
    limits = [
        (wanted, ""),
        (cpu_count(), "cores"),
        (max(int(free_memory() / max(needed_bytes, 1)), 1), "memory"),
    ]
    return min(limits)
