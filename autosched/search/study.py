"""The search: ask Optuna for candidates, have workers measure them, and keep the results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import inf, prod
from queue import SimpleQueue
from threading import Lock
from time import perf_counter
from typing import Any

import optuna
from joblib import Parallel, delayed
from optuna.samplers import BaseSampler

from autosched.config.sections import Search
from autosched.errors import InputError
from autosched.partition.tasks import Task
from autosched.runner.drift import Drift
from autosched.runner.measure import Bench
from autosched.runner.pool import Crew
from autosched.runner.worker import Worker
from autosched.schedule.schedule import Schedule
from autosched.search.priors import Priors
from autosched.search.sampling import GuidedSampler, Proposer
from autosched.store.journal import Journal
from autosched.store.trial import TIMES, Measurement, ObjectiveName, Parameters, Trial

_FIRST_TRIALS = 2
"""Each task gets this many before any gets more: its baseline, and one try."""


class SamplerError(InputError):
    """The user's own sampler raised."""


class _Progress:
    """How far the search of one task has come."""

    def __init__(
        self,
        task: Task,
        bench: Bench,
        objective: ObjectiveName,
        sampler: str | BaseSampler,
        seed: int,
    ) -> None:
        self.task, self.bench = task, bench
        self._objective: ObjectiveName = objective
        space, starts = task.space, task.space.first_points()
        self.baseline, self.planned = starts[0], starts[:1]
        self.proposer = Proposer(space.tree, task.name and f"{task.name}/")
        priors = Priors(space, objective, bench.model)
        self.times: tuple[float, ...] = priors.of(self.baseline).times
        """The best so far. Before any is measured, the baseline's estimate."""
        self.best_wall, self._is_measured = inf, False
        self.guide = priors.guide(seed) if sampler == "auto" else None
        if self.guide:
            self.sampler: BaseSampler = GuidedSampler(self.guide, self.proposer, seed)
            # The estimate does not see what stays on the device, so these are always tried.
            self.planned = starts if space.has_several else starts[:1]
        elif sampler == "tpe":
            self.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=False)
        else:
            is_own = isinstance(sampler, BaseSampler)
            self.sampler = sampler if is_own else optuna.samplers.RandomSampler(seed)

    @property
    def urgency(self) -> tuple[int, float]:
        """Trials are dealt in proportion to the tasks' time."""
        taken, time = self.proposer.taken, prod(self.times) * len(self.task.instances)
        return -min(taken, _FIRST_TRIALS), time / (taken + 1)

    def learn(self, point: Parameters, measurement: Measurement) -> None:
        times = measurement.times(self._objective)
        self.planned = [planned for planned in self.planned if planned != point]
        if self.guide:
            self.guide.observe(point, times)
        if times and (not self._is_measured or prod(times) < prod(self.times)):
            self.times, self._is_measured = times, True
        self.best_wall = min(self.best_wall, measurement.wall_s or inf)


class Study:
    """The tasks of a program share one Optuna study and one budget."""

    def __init__(
        self,
        tasks: Sequence[Task],
        crew: Crew,
        journal: Journal,
        objective: ObjectiveName,
        settings: Search,
        sampler: BaseSampler | None = None,
    ) -> None:
        self._crew, self._journal, self._settings = crew, journal, settings
        self._objective: ObjectiveName = objective
        self._is_timed = "wall_s" in TIMES[objective]
        self._own_sampler = sampler
        self._in_order = sampler is None and settings.sampler == "exhaustive"
        seed = (settings.seed + len(journal.trials)) % (1 << 32)
        self._tasks = {
            task.name: _Progress(task, bench, objective, sampler or settings.sampler, seed)
            for task, bench in zip(tasks, crew.benches, strict=True)
        }
        self._control: tuple[_Progress, Trial, Drift] | None = None
        for trial in journal.trials:
            progress = self._tasks.get(trial.task)
            if progress and progress.proposer.take(trial.candidate.parameters):
                self._learn(progress, trial, is_resumed=True)
        self._lock, self._is_stopped = Lock(), False
        free = sum(p.task.space.tree.size - p.proposer.taken for p in self._tasks.values())
        self.goal = max(min(settings.trials, len(journal.trials) + free), len(journal.trials))
        """How many trials the study has when it is done."""

    @property
    def best(self) -> float | None:
        """The first objective's least time so far, for the whole program."""
        if not any(trial.values for trial in self._journal.trials):
            return None
        return sum(p.times[0] * len(p.task.instances) for p in self._tasks.values())

    def run(self, report: Callable[[Trial], object]) -> None:
        """Each of joblib's threads keeps one worker process busy."""
        deadline = perf_counter() + (self._settings.timeout or inf)
        idle: SimpleQueue[Worker] = SimpleQueue()

        def turns() -> Iterator[Any]:
            for _ in range(self.goal - len(self._journal.trials)):
                if self._is_stopped:
                    return
                yield delayed(turn)()

        def turn() -> None:
            if self._is_stopped or (self._journal.trials and perf_counter() > deadline):
                self._is_stopped = True
                return
            worker = idle.get()
            try:
                self._check_drift(worker)
                self._trial(worker, report)
            finally:
                idle.put(worker)

        with ExitStack() as stack:
            for worker in (workers := self._crew.workers()):
                stack.enter_context(worker).start()  # Forking is safest before there are threads.
                idle.put(worker)
            try:
                Parallel(len(workers), backend="threading")(turns())
            finally:
                with self._lock:  # A trial that Ctrl-C cuts short is not recorded.
                    self._is_stopped = True

    def _trial(self, worker: Worker, report: Callable[[Trial], object]) -> None:
        with self._lock:
            open_tasks = (p for p in self._tasks.values() if not p.proposer.exhausted)
            progress = max(open_tasks, key=lambda progress: progress.urgency)
            asked, point = self._ask(progress)
            candidate, schedule = progress.task.space.candidate(point, point == progress.baseline)
        # A candidate that is slow in wall time may still lie on the front.
        best = progress.best_wall * (1 if self._objective == "wall" else 4)
        measurement = self._crew.measure(
            worker,
            progress.bench,
            schedule,
            candidate.description,
            best if self._is_timed else None,
        )
        with self._lock:
            if worker.is_closed:
                return
            if self._control and measurement.wall_s:
                drift = self._control[2].factor
                measurement = replace(measurement, wall_s=measurement.wall_s / drift, drift=drift)
            values = self._whole_times(progress, measurement)
            trial = Trial(asked.number, candidate, measurement, progress.task.name, values)
            self._journal.study.sampler = progress.sampler
            self._journal.record(asked, trial)
            self._learn(progress, trial, is_resumed=False)
            report(trial)

    def _ask(self, progress: _Progress) -> tuple[optuna.Trial, Parameters]:
        # A task may get only one try, and in device time the estimate makes the best guess.
        is_guessed = self._objective == "device" and progress.proposer.taken == 1
        study, planned = self._journal.study, [] if is_guessed else progress.planned[:1]
        study.sampler, progress.planned = progress.sampler, progress.planned[len(planned) :]
        for point in planned:
            study.enqueue_trial(progress.proposer.indices(point))
        try:
            asked = study.ask()
            point = progress.proposer.propose(None if self._in_order and not planned else asked)
        except Exception as error:
            if self._own_sampler is None:
                raise
            names = ", ".join(progress.proposer.indices(progress.baseline))
            raise SamplerError(
                f"sampler: {type(self._own_sampler).__name__} raised {type(error).__name__}: "
                f"{error} (its parameters are decisions such as {names}, each an index into the "
                "options that the earlier ones leave)"
            ) from error
        progress.planned = [other for other in progress.planned if other != point]
        if progress.guide:
            progress.guide.take(point)
        return asked, point

    def _whole_times(self, own: _Progress, measurement: Measurement) -> tuple[float, ...] | None:
        times = measurement.times(self._objective)
        return times and tuple(
            sum(
                len(p.task.instances) * (t if p is own else p.times[n])
                for p in self._tasks.values()
            )
            for n, t in enumerate(times)
        )

    def _learn(self, progress: _Progress, trial: Trial, is_resumed: bool) -> None:
        progress.learn(trial.candidate.parameters, trial.measurement)
        if self._control is None and trial.measurement.wall_s:
            self._control = progress, trial, Drift(trial.measurement.wall_s, is_resumed)

    def _check_drift(self, worker: Worker) -> None:
        with self._lock:
            if self._control is None or not self._control[2].claim():
                return
            (progress, trial, drift), start = self._control, perf_counter()
            schedule: Schedule = progress.task.space.candidate(trial.candidate.parameters)[1]
        found = self._crew.measure(worker, progress.bench, schedule, {}, inf)
        drift.note(found.wall_s, perf_counter() - start)
