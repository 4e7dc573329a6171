"""The state of one task's search: its free points, those that are planned, and its best times."""

from collections.abc import Sequence
from functools import partial
from math import inf, prod
from typing import NamedTuple

from autosched.objectives.base import Objective
from autosched.partition.tasks import Task
from autosched.search.estimator import Estimator, WarmStartObservation
from autosched.search.sampling import Points
from autosched.store.trial import Parameters, Trial

_FIRST_TRIALS = 2
"""Each task gets this many before any gets more: its baseline, and one try."""


class Experience(NamedTuple):
    """What a task inherits from earlier runs."""

    points: list[Parameters]
    """Their winners, carried to the nearest points of its space."""
    observations: list[WarmStartObservation]


class TaskSearch:
    def __init__(self, task: Task, objective: Objective, is_model_based: bool, seed: int) -> None:
        self.task, self._objective = task, objective
        self.points = Points(task.space.tree, f"{task.name}/" if task.name else "")
        first_points, estimator = task.space.first_points(), Estimator(task.space, objective)
        self.baseline, self._make_sampler = first_points[0], partial(estimator.sampler, seed)
        is_learnt = is_model_based and not objective.is_exact
        self.sampler = self._make_sampler() if is_learnt else None
        self._observed: list[tuple[Parameters, Sequence[float] | None]] = []
        may_stay = "host" in task.space.space.allow
        tries_all = is_learnt and (task.space.has_several or may_stay)
        self._is_exact = is_model_based and objective.is_exact
        self._planned = first_points if tries_all else [self.baseline]
        """These points are measured whatever a sampler thinks of them."""
        self.times = estimator.estimate(self.baseline).times
        """The best times so far. Before any is measured, they are the baseline's estimate."""
        self._is_measured = False
        self.to_beat = inf
        """The least of the objective's timed measure so far."""

    @property
    def priority(self) -> tuple[int, float]:
        """Trials go to the tasks in proportion to their time."""
        taken, time = self.points.taken, prod(self.times) * len(self.task.instances)
        return -min(taken, _FIRST_TRIALS), time / (taken + 1)

    @property
    def planned(self) -> int:
        return len(self._planned)

    @property
    def free(self) -> float:
        """How many more trials it can use. The exact search needs none beyond its best few,
        unless a trial shows that data decides the time."""
        space = self.task.space
        if self._is_exact and self.sampler is None:
            return self.planned
        if self.points.first_free is None:
            return 0
        return space.tree.size - self.points.taken if space.is_counted else inf

    def plan(self, points: Sequence[Parameters]) -> None:
        """Have these points measured next, though after the baseline."""
        later = [point for point in self._planned if point != self.baseline]
        self._planned = [point for point in self._planned if point == self.baseline]
        for point in (*points, *later):
            if point not in self._planned and self.points.is_free(point):
                self._planned.append(point)

    def inherit(self, experience: Experience) -> None:
        self.plan(experience.points)
        for estimate, times in experience.observations:
            if self.sampler:
                self.sampler.teach(estimate, times)

    def planned_point(self) -> Parameters | None:
        return next(iter(self._planned), None)

    def take(self, point: Parameters) -> Parameters:
        """Note that a point is being measured, so that it is not chosen again."""
        point = self.points.take(point)
        self._planned = [planned for planned in self._planned if planned != point]
        if self.sampler:
            self.sampler.take(point)
        return point

    def _start_sampler(self) -> None:
        """From here on, a sampler learns how the counted times differ from the estimate.

        Data may favour any variant of the program, so the baseline of each is measured too.
        """
        self._planned += [
            point
            for point in self.task.space.first_points()
            if point not in self._planned and self.points.is_free(point)
        ]
        self.sampler = self._make_sampler()
        for point in self.points.all_taken:
            self.sampler.take(point)
        for point, times in self._observed:
            self.sampler.observe(point, times)

    def learn(self, trial: Trial) -> None:
        """A stored trial that is no longer a point of the space still counts for the best time."""
        times = trial.measurement.values(self._objective.measures)
        if trial.candidate.parameters in self.points:
            point = self.take(trial.candidate.parameters)
            self._observed.append((point, times))
            if self.sampler:
                self.sampler.observe(point, times)
        if self._is_exact and self.sampler is None and trial.measurement.is_counted:
            self._start_sampler()
        if times:
            if not self._is_measured or prod(times) < prod(self.times):
                self.times, self._is_measured = times, True
            self.to_beat = min(self.to_beat, trial.measurement.value(self._objective.timed) or inf)
