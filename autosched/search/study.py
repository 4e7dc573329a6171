"""The search: choose candidates, have workers measure them, and record the trials."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from math import inf
from threading import Lock
from time import perf_counter

import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from autosched.config.sections import Search
from autosched.errors import InputError
from autosched.objectives.base import Objective
from autosched.partition.tasks import Task
from autosched.runner.drift import Drift
from autosched.runner.pool import WorkerPool
from autosched.runner.threads import map_on_workers
from autosched.runner.worker import Worker
from autosched.schedule.schedule import Schedule
from autosched.search.sampling import OptunaSampler
from autosched.search.task_search import Experience, TaskSearch
from autosched.store.identity import Identity
from autosched.store.journal import Journal, OptunaParameters
from autosched.store.trial import Measurement, Optimum, Parameters, Trial

_FEW_OF_A_TASK = 3
"""Of the exact search's best points, one of several tasks has so many measured."""


class SamplerError(InputError):
    """The user's own sampler raised an exception."""


class Study:
    """The tasks of a program share one Optuna study and one budget."""

    def __init__(
        self,
        tasks: Sequence[Task],
        objective: Objective,
        pool: WorkerPool,
        journal: Journal,
        settings: Search,
        sampler: BaseSampler | None,
        experience: Mapping[str, Experience],
    ) -> None:
        """`sampler` is the user's own, and replaces the one that `settings` names."""
        self._objective, self._pool, self._journal = objective, pool, journal
        self._settings, self._own_sampler = settings, sampler
        self._seed = (settings.seed + len(journal.trials)) % (1 << 32)
        self._random = random.Random(self._seed)
        self._is_model_based = sampler is None and settings.sampler == "auto"
        self._searches = {
            task.name: TaskSearch(task, objective, self._is_model_based, self._seed)
            for task in tasks
        }
        for name, inherited in experience.items():
            self._searches[name].inherit(inherited)
        self._optuna: OptunaSampler | None = None
        self._drift: Drift | None = None
        self._lock, self._is_stopped = Lock(), False
        self.goal = len(journal.trials)
        """The number of trials that the study has when it is done."""

    def resume(self, identity: Identity, trials: Sequence[Trial]) -> None:
        """Learn from the journal's trials, as they are priced now, and bring it up to date."""
        is_repriced = list(trials) != self._journal.trials
        restated: list[Trial] = []
        for trial in trials:
            search = self._searches.get(trial.task)
            if is_repriced:
                trial = replace(trial, values=self._program_times(trial.task, trial.measurement))
            if search:
                self._learn(search, trial, is_resumed=True)
            restated.append(trial)
        self._journal.update(identity, restated, self._parameters_of)
        if sampler := self._own_sampler or _named_sampler(self._settings.sampler, self._seed):
            earlier = self._journal.study.get_trials(deepcopy=False)
            self._optuna = OptunaSampler(sampler, len(self._objective.measures), earlier)
        self._set_goal()

    def _set_goal(self) -> None:
        done, free = len(self._journal.trials), sum(x.free for x in self._searches.values())
        self.goal = int(max(min(self._settings.trials, done + free), done))

    @property
    def is_exact(self) -> bool:
        """Whether the trials come from the exact search."""
        return self._is_model_based and self._objective.is_exact

    @property
    def weights(self) -> dict[str, float]:
        """Each task's time so far, in all its instances."""
        return {name: x.times[0] * len(x.task.instances) for name, x in self._searches.items()}

    @property
    def is_exhausted(self) -> bool:
        """Whether every point of every task has been measured."""
        return all(search.points.first_free is None for search in self._searches.values())

    def plan(self, optima: Mapping[str, Optimum]) -> None:
        """Have each task's best few points measured."""
        count = _FEW_OF_A_TASK if len(self._searches) > 1 else None
        for name in self._searches.keys() & optima.keys():
            self._searches[name].plan(optima[name].points[:count])
        self._set_goal()

    @property
    def best(self) -> float | None:
        """The whole program's least time so far, in the objective's first time."""
        if not any(trial.values for trial in self._journal.trials):
            return None
        return sum(self.weights.values())

    def run(self, on_trial: Callable[[Trial], object]) -> None:
        """Measure until the goal or the timeout."""
        deadline = perf_counter() + (self._settings.timeout or inf)
        if self.is_exact:  # That search has had the time, and its points must still be measured.
            planned = sum(search.planned for search in self._searches.values())
            self._run_until(min(len(self._journal.trials) + planned, self.goal), inf, on_trial)
        self._run_until(self.goal, deadline, on_trial)

    def _run_until(self, goal: int, deadline: float, on_trial: Callable[[Trial], object]) -> None:
        if len(self._journal.trials) >= goal:
            return
        self._is_stopped = False

        def run_one(worker: Worker, _: int) -> None:
            if self._is_stopped or (self._journal.trials and perf_counter() > deadline):
                self._is_stopped = True
                return
            self._check_drift(worker)
            self._run_trial(worker, on_trial)

        left = range(len(self._journal.trials), goal)
        turns = takewhile(lambda _: not self._is_stopped, left)
        with map_on_workers(run_one, turns, self._pool.workers()) as results:
            try:
                list(results)
            finally:
                with self._lock:  # A trial that Ctrl-C cuts short is not recorded.
                    self._is_stopped = True

    def _run_trial(self, worker: Worker, on_trial: Callable[[Trial], object]) -> None:
        with self._lock:
            if not (unfinished := [search for search in self._searches.values() if search.free]):
                self._is_stopped, self.goal = True, len(self._journal.trials)
                return
            search = max(unfinished, key=lambda search: search.priority)
            point, asked = self._choose(search)
            point, name = search.take(point), search.task.name
            candidate, schedule = search.task.space.candidate(point, point == search.baseline)
        started = datetime.now()
        measurement = self._pool.measure(
            worker, name, schedule, candidate.description, search.to_beat
        )
        with self._lock:
            if worker.is_closed:
                return
            timed = self._objective.timed
            if self._drift and timed and (seconds := measurement.value(timed)):
                drift = self._drift.factor
                measurement = replace(measurement, drift=drift, **{timed: seconds / drift})
            times = self._program_times(name, measurement)
            trial = Trial(self._journal.next_number, candidate, measurement, name, times)
            parameters = self._parameters_of(trial)
            state = self._optuna.tell(asked, parameters, times) if self._optuna and asked else {}
            self._journal.append(trial, parameters, started, state)
            self._learn(search, trial, is_resumed=False)
            if self.is_exact and measurement.is_counted:
                self._set_goal()
            on_trial(trial)

    def _choose(self, search: TaskSearch) -> tuple[Parameters, optuna.Trial | None]:
        """Return a free point, and the trial of the Optuna sampler that suggested it, if any."""
        point = search.planned_point()
        if self._optuna:
            return self._ask(self._optuna, search, point)
        if point is None and search.sampler:
            point = search.sampler.choose()
            if point is None:  # Its pool is used up, though the space is not.
                point = search.points.take_nearest(lambda _, last: self._random.randint(0, last))
        return (search.points.first_free or {}) if point is None else point, None

    def _ask(
        self, sampler: OptunaSampler, search: TaskSearch, fixed: Parameters | None
    ) -> tuple[Parameters, optuna.Trial]:
        try:
            return sampler.ask(search.points, fixed)
        except Exception as error:
            if self._own_sampler is None:
                raise
            names = ", ".join(search.points.as_indices(search.baseline).values)
            raise SamplerError(
                f"sampler: {type(self._own_sampler).__name__} raised {type(error).__name__}: "
                f"{error} (its parameters are decisions such as {names}, each an index into the "
                "options that the earlier ones leave)"
            ) from error

    def _parameters_of(self, trial: Trial) -> OptunaParameters:
        """Return the parameters that the journal shows. A point of another space has none."""
        search, point = self._searches.get(trial.task), trial.candidate.parameters
        if search is None or point not in search.points:
            return OptunaParameters({}, {})
        if self._is_model_based:
            return search.points.as_factors(point)
        return search.points.as_indices(point)

    def _program_times(self, task: str, measurement: Measurement) -> tuple[float, ...] | None:
        """Return the whole program's times, with the other tasks at their best so far."""
        times = measurement.values(self._objective.measures)
        if times is None or task not in self._searches:
            return None if task else times
        totals = [0.0] * len(times)
        for name, search in self._searches.items():
            for number, time in enumerate(times if name == task else search.times):
                totals[number] += len(search.task.instances) * time
        return tuple(totals)

    def _learn(self, search: TaskSearch, trial: Trial, is_resumed: bool) -> None:
        search.learn(trial)
        seconds = trial.measurement.value(self._objective.timed)
        if self._drift is None and trial.measurement.state == "complete" and seconds:
            self._drift = Drift(trial, seconds, is_resumed)

    def _check_drift(self, worker: Worker) -> None:
        with self._lock:
            drift, start = self._drift, perf_counter()
            if drift is None or not drift.claim():
                return
            schedule = Schedule.parse(drift.control.candidate.script)
        found = self._pool.measure(worker, drift.control.task, schedule, {}, inf)
        drift.note(found.value(self._objective.timed), perf_counter() - start)


def _named_sampler(name: str, seed: int) -> BaseSampler | None:
    """Return Optuna's sampler of that name. `auto` and `exhaustive` are not Optuna's."""
    if name == "tpe":
        return TPESampler(seed=seed, multivariate=False)
    return RandomSampler(seed) if name == "random" else None
