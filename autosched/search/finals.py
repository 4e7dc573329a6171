"""The end of a search: the finalists are checked and timed again, beside the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from autosched.partition.tasks import Task
from autosched.runner.measure import Bench
from autosched.runner.pool import Crew
from autosched.runner.worker import Worker
from autosched.schedule.schedule import Schedule
from autosched.store.trial import TIMES, Measurement, ObjectiveName, Trial, pareto_front, ranked

_FINALISTS, _CLOSE = 6, 1.5
_TRIES = 3
"""How many winners in a row may fail their check before the baseline takes over."""


@dataclass(frozen=True)
class Entrant:
    schedule: Schedule
    description: Mapping[str, Any] | None
    """None for a schedule of the user's."""
    measurement: Measurement
    trial: int | None = None
    unverified: str | None = None
    """Why it was not executed."""


@dataclass(frozen=True)
class Heat:
    """The outcome for one task, or for the whole program."""

    winner: Entrant | None = None
    baseline: Entrant | None = None
    finalists: Sequence[Entrant] = ()
    compared: Mapping[str, Entrant] = field(default_factory=dict[str, Entrant])
    numpy_s: float | None = None

    def is_tied(self, entrant: Entrant) -> bool:
        """Whether its interval of wall time overlaps the winner's."""
        own, best = (
            entrant.measurement.interval_s,
            self.winner and self.winner.measurement.interval_s,
        )
        return bool(own and best and own[0] <= best[1] and best[0] <= own[1])


@dataclass(frozen=True)
class Finals:
    crew: Crew
    worker: Worker
    objective: ObjectiveName
    excuse: str | None
    """Why nothing may be executed."""

    def hold(
        self, tasks: Sequence[Task], trials: Sequence[Trial], compared: Mapping[str, Schedule]
    ) -> tuple[Heat, list[Heat]]:
        """The outcome for the program, and for each of its tasks if it was cut."""
        whole = self.crew.whole
        others = {name: self._entrant(whole, x, None) for name, x in compared.items()}
        if not (tasks and tasks[0].name):
            return self._heat(whole, trials, others, self.excuse), []
        # A task is executed only to be timed. The program as a whole is checked in any case.
        excuse = self.excuse if self._is_timed else "the whole program is checked"
        heats = [
            self._heat(bench, [t for t in trials if t.task == task.name], {}, excuse)
            for task, bench in zip(tasks, self.crew.benches, strict=True)
        ]
        if not any(heat.winner for heat in heats):
            return self._judge(whole, [], None, others, self.excuse), heats
        tuned = self._composed(tasks, [heat.winner for heat in heats])
        baseline = self._composed(tasks, [None] * len(tasks))
        return self._judge(whole, [tuned], baseline, others, self.excuse), heats

    @property
    def _is_timed(self) -> bool:
        return "wall_s" in TIMES[self.objective]

    def _entrant(
        self, bench: Bench, schedule: Schedule, description: Mapping[str, Any] | None
    ) -> Entrant:
        measurement = self.crew.measure(self.worker, bench, schedule, description)
        return Entrant(schedule, description, measurement)

    def _composed(self, tasks: Sequence[Task], chosen: Sequence[Entrant | None]) -> Entrant:
        """A task with no choice keeps its baseline."""
        whole, computes = Schedule(), dict[str, Any]()
        for task, entrant in zip(tasks, chosen, strict=True):
            candidate, schedule = task.space.candidate(task.space.baseline())
            whole += task.in_program(entrant.schedule if entrant else schedule)
            computes |= task.described((entrant and entrant.description) or candidate.description)
        return self._entrant(self.crew.whole, whole, {"format": 1, "computes": computes})

    def _heat(
        self,
        bench: Bench,
        trials: Sequence[Trial],
        others: Mapping[str, Entrant],
        excuse: str | None,
    ) -> Heat:
        baseline = next((_entered(t) for t in trials if t.candidate.is_baseline), None)
        has_rival = bool(ranked(trials, self.objective))
        if baseline and baseline.measurement.state == "failed" and has_rival:  # It may pass now.
            baseline = self._entrant(bench, baseline.schedule, baseline.description)
        order = ranked(pareto_front(trials) if self.objective == "both" else trials, self.objective)
        if self._is_timed:
            limit = _CLOSE * prod(order[0].measurement.times(self.objective) or ()) if order else 0
            close = [t for t in order if prod(t.measurement.times(self.objective) or ()) <= limit]
            return self._judge(
                bench, [*map(_entered, close[:_FINALISTS])], baseline, others, excuse
            )
        wrong: list[Entrant] = []
        while True:
            heat = self._judge(bench, [*map(_entered, order[:1])], baseline, others, excuse)
            failed = [e for e in heat.finalists if e.measurement.state == "mismatch"]
            if not failed or len(wrong) + 1 == _TRIES:
                return replace(heat, finalists=[*wrong, *heat.finalists])
            wrong, order = wrong + failed, order[1:]

    def _judge(
        self,
        bench: Bench,
        finalists: Sequence[Entrant],
        baseline: Entrant | None,
        others: Mapping[str, Entrant],
        excuse: str | None,
    ) -> Heat:
        entrants = [*finalists, *filter(None, [baseline]), *others.values()]
        schedules = list(
            dict.fromkeys(e.schedule for e in entrants if e.measurement.state == "complete")
        )
        times = [] if excuse else self.crew.time_together(self.worker, bench, schedules)
        fresh = dict(zip(schedules, times, strict=False))

        def again(entrant: Entrant) -> Entrant:
            return _updated(entrant, fresh.get(entrant.schedule), excuse)

        finalists, baseline = [*map(again, finalists)], baseline and again(baseline)
        numpy_s = times[-1].wall_s if len(times) > len(schedules) else None
        compared = {name: again(entrant) for name, entrant in others.items()}
        return Heat(self._winner(finalists, baseline), baseline, finalists, compared, numpy_s)

    def _winner(self, finalists: Sequence[Entrant], baseline: Entrant | None) -> Entrant | None:
        """It is behind the baseline in no objective."""
        field = [*finalists, *filter(None, [baseline])]
        sound = [entrant for entrant in field if entrant.measurement.state == "complete"]
        timed = [(t, e) for e in sound if (t := e.measurement.times(self.objective))]
        if limits := baseline and baseline.measurement.times(self.objective):
            timed = [
                (t, e) for t, e in timed if all(a <= b for a, b in zip(t, limits, strict=True))
            ]
        return min(timed, key=lambda pair: prod(pair[0]))[1] if timed else next(iter(sound), None)


def _entered(trial: Trial) -> Entrant:
    candidate = trial.candidate
    schedule = Schedule.parse(candidate.script)
    return Entrant(schedule, candidate.description, trial.measurement, trial.number)


def _updated(entrant: Entrant, fresh: Measurement | None, excuse: str | None) -> Entrant:
    old = entrant.measurement
    if fresh is None or fresh.state in ("failed", "timeout"):
        reason = fresh.problem if fresh else excuse
        return entrant if old.is_verified else replace(entrant, unverified=reason)
    if fresh.state == "mismatch":
        return replace(entrant, measurement=fresh)
    facts = {
        name: getattr(fresh, name) for name in ("wall_s", "interval_s", "setup_s", "bytes_moved")
    }
    return replace(entrant, measurement=replace(old, drift=1, **facts))
