"""The workers of a run: how many there are, their limits, and what they are asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count

from autosched.computer import free_memory
from autosched.ir.dtypes import Array
from autosched.objectives.command import Command
from autosched.runner.measure import Bench
from autosched.runner.worker import Worker, WorkerError, idle_cores
from autosched.schedule.schedule import Schedule
from autosched.store.trial import Measurement

_GRACE_SECONDS = 2
"""A candidate keeps its time limit by itself where it can. This much later, it is killed."""
_FINAL_SECONDS = 60


@dataclass(frozen=True)
class Crew:
    benches: Sequence[Bench]
    """One for each task."""
    whole: Bench
    plain: Callable[[Sequence[Array]], object]
    """The whole program in plain numpy."""
    jobs: int = 1
    memory: int | None = None
    """What one worker may allocate. By default, its share of what is free."""
    is_timed: bool = True

    def workers(self) -> list[Worker]:
        cores = idle_cores(self.jobs) if self.is_timed else [None] * self.jobs
        # Workers seldom reach their peaks together.
        memory = self.memory or free_memory() * min(1, 2 / self.jobs)
        has_commands = bool(
            self.memory and self.whole.timer
        )  # Only a limit that was set binds them.
        return [Worker(self, core, memory, has_commands) for core in cores]

    def worker(self) -> Worker:
        """For the finals. It holds all finalists at once, so a trial's limit is not its own."""
        return Worker(self, None, free_memory())

    def measure(
        self,
        worker: Worker,
        bench: Bench,
        schedule: Schedule,
        description: Mapping[str, Any] | None,
        best: float | None = None,
    ) -> Measurement:
        """As `Bench.measure`. A user's function is called in this process, which has its state."""
        if bench.timer and not isinstance(bench.timer, Command):
            return bench.measure(schedule, description, best)
        limit = bench.timeout and bench.timeout + _GRACE_SECONDS
        try:
            number = self._number(bench)
            return worker.call(Crew._measure, number, schedule, description, best, timeout=limit)
        except WorkerError as error:
            return Measurement(error.state, problem=str(error))

    def time_together(
        self, worker: Worker, bench: Bench, schedules: Sequence[Schedule]
    ) -> list[Measurement]:
        """As `Bench.time_together`. For the whole program, plain numpy comes last."""
        count = len(schedules) + (bench is self.whole)
        limit = bench.timeout and 3 * count * bench.timeout + _FINAL_SECONDS
        try:
            return worker.call(Crew._time_together, self._number(bench), schedules, timeout=limit)
        except WorkerError as error:
            return [Measurement(error.state, problem=str(error))] * count

    def _number(self, bench: Bench) -> int:
        return next(n for n, known in enumerate([*self.benches, self.whole]) if known is bench)

    def _measure(self, number: int, *arguments: Any) -> Measurement:
        return [*self.benches, self.whole][number].measure(*arguments)

    def _time_together(self, number: int, schedules: Sequence[Schedule]) -> list[Measurement]:
        bench = [*self.benches, self.whole][number]
        return bench.time_together(schedules, self.plain if bench is self.whole else None)


def possible_jobs(wanted: int, needed_bytes: float) -> tuple[int, str]:
    """How many timing workers can run, each with `needed_bytes`; and what limits them."""
    limits = [
        (wanted, ""),
        (cpu_count(), "cores"),
        (max(int(free_memory() / max(needed_bytes, 1)), 1), "memory"),
    ]
    return min(limits)
