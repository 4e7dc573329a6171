"""The worker pool of a run: how many workers there are, and their limits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from joblib import cpu_count

from autosched.computer import free_memory
from autosched.ir.dtypes import Array
from autosched.progress import phase
from autosched.runner.evaluator import Evaluator
from autosched.runner.worker import Worker, WorkerError, idle_cores
from autosched.schedule.schedule import Schedule
from autosched.store.checkpoints import NO_CHECKPOINTS
from autosched.store.kept import Kept, KeptFinals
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
    finals: KeptFinals = field(default_factory=partial(KeptFinals, NO_CHECKPOINTS, ""))
    _ahead: dict[Schedule, Worker] = field(default_factory=dict[Schedule, Worker])

    def workers(self) -> list[Worker]:
        """Return the workers of the search, which start at their first call."""
        objective, limit = self.evaluators[WHOLE].objective, self.evaluators[WHOLE].memory
        cores = idle_cores(self.jobs) if objective.timed else [None] * self.jobs
        memory = limit or free_memory() * min(1, 2 / self.jobs)  # They seldom peak together.
        limits_children = objective.is_external and limit is not None
        return [Worker(self, core, memory, limits_children) for core in cores]

    def final_worker(self) -> Worker:
        """Return a worker that holds all finalists at once, and so has no trial's limit."""
        return Worker(self, None, free_memory())

    @property
    def prices_here(self) -> bool:
        """A large, cut program is priced in this process, which then has its winner rewritten."""
        whole = self.evaluators[WHOLE]
        return whole.objective.is_exact and whole.is_large and len(self.evaluators) > 1

    @property
    def is_huge(self) -> bool:
        """Whether, of such a program, only the winner is rewritten."""
        return self.prices_here and self.evaluators[WHOLE].is_huge

    @contextmanager
    def pricing_ahead(self, schedule: Schedule) -> Iterator[None]:
        """Price a schedule of the whole program on another core, until `measure` asks for it."""
        with self.final_worker() as worker:
            if not self.kept_price(schedule).find():
                worker.call_ahead(_measure, WHOLE, schedule, {}, None)
            self._ahead[schedule] = worker
            try:
                yield
            finally:
                self._ahead.pop(schedule, None)

    def measure(
        self,
        worker: Worker,
        task: str,
        schedule: Schedule,
        description: Mapping[str, Any] | None,
        to_beat: float | None = None,
    ) -> Measurement:
        """Call the task's `Evaluator.measure` in a worker."""
        evaluator = self.evaluators[task]
        is_here = task == WHOLE and self.prices_here
        if is_here:
            if found := self.kept_price(schedule).find():
                return found
            phase("pricing a schedule of the whole program, of %d steps", len(schedule))
            if description is not None and (ahead := self._ahead.pop(schedule, None)):
                worker, is_here = ahead, False
        if evaluator.objective.runs_in_caller or is_here:
            return _measure(self, task, schedule, description, to_beat)
        limit = evaluator.timeout and evaluator.timeout + _GRACE_SECONDS
        try:
            return worker.call(_measure, task, schedule, description, to_beat, timeout=limit)
        except WorkerError as error:
            return Measurement(error.state, problem=str(error))

    def kept_price(self, schedule: Schedule) -> Kept[Measurement]:
        return self.finals.step(Measurement, "price", schedule)


def _measure(pool: WorkerPool, task: str, schedule: Schedule, *arguments: Any) -> Measurement:
    measure = partial(pool.evaluators[task].measure, schedule, *arguments)
    if not (task == WHOLE and pool.prices_here):
        return measure()
    return pool.kept_price(schedule).keeping(
        measure, lambda x: x.state == "complete" and not x.problem
    )


def possible_jobs(wanted: int, needed_bytes: float) -> tuple[int, str]:
    """Return how many timing workers of `needed_bytes` each can run, and what limits them."""
    limits = [
        (wanted, ""),
        (cpu_count(), "cores"),
        (max(int(free_memory() / max(needed_bytes, 1)), 1), "memory"),
    ]
    return min(limits)
