"""The end of a search: the finalists are verified and timed again, beside the baseline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, prod
from typing import Any, NamedTuple, Self

from autosched.objectives.base import Objective
from autosched.partition.tasks import Assembly, Task
from autosched.runner.pool import WHOLE
from autosched.schedule.schedule import Schedule
from autosched.store.schema import FORMAT
from autosched.store.trial import Measure, Measurement, Parameters, Trial, pareto_front, ranked

_MAX_FINALISTS = 6
_FINALIST_RATIO = 1.5
"""A trial that is more than this many times slower than the best is no finalist."""
_NOT_RUN = "of so large a program, only the winner is executed"
_ESTIMATED = "of so large a program, only the winner is rewritten, so its figures are estimates"
_MAX_MISMATCHES = 3
"""After this many winners in a row have failed verification, the baseline wins."""


@dataclass(frozen=True)
class MeasuredSchedule:
    schedule: Schedule
    description: Mapping[str, Any] | None
    """This is None for a schedule of the user's."""
    measurement: Measurement
    trial: int | None = None
    unverified_reason: str | None = None
    points: Mapping[str, Parameters] = field(default_factory=dict[str, Parameters])
    """Its point in the space of each task, by the task's name."""

    @classmethod
    def of(cls, trial: Trial) -> Self:
        schedule, candidate = Schedule.parse(trial.candidate.script), trial.candidate
        points = {trial.task: candidate.parameters}
        return cls(schedule, candidate.description, trial.measurement, trial.number, points=points)

    def updated(self, fresh: Measurement | None, skip_reason: str | None) -> Self:
        """Return it with the outcome of its final measurement, if it had one."""
        if fresh is None or fresh.state in ("failed", "timeout"):
            reason = fresh.problem if fresh else self.unverified_reason or skip_reason
            measurement = self.measurement
            if measurement.is_verified:
                weakness = f"it ran on the trials' inputs only, and not in the finals: {reason}"
                measurement = replace(measurement, weak_checks=(weakness,))
            return replace(self, measurement=measurement, unverified_reason=reason)
        if fresh.state == "mismatch":
            return replace(self, measurement=fresh)
        return replace(self, measurement=self.measurement.with_execution(fresh))


class _Piece(NamedTuple):
    """The schedule of one task of a cut program."""

    task: Task
    schedule: Schedule
    description: Mapping[str, Any]
    points: Mapping[str, Parameters]

    @staticmethod
    def at(task: Task, point: Parameters) -> "_Piece":
        candidate, schedule = task.space.candidate(point)
        return _Piece(task, schedule, candidate.description, {task.name: point})


def _joined(pieces: Sequence[_Piece], measurement: Measurement) -> MeasuredSchedule:
    whole, computes, on_host = Schedule(), dict[str, Any](), list[str]()
    for task, schedule, description, _ in pieces:
        whole += task.in_program(schedule)
        computes |= task.described(description)
        on_host += task.on_host(description)
    description = {"format": FORMAT, "computes": computes} | (
        {"on_host": on_host} if on_host else {}
    )
    points = {name: point for piece in pieces for name, point in piece.points.items()}
    return MeasuredSchedule(whole, description, measurement, points=points)


@dataclass(frozen=True)
class Comparison:
    """The outcome for one task, or for the whole program."""

    winner: MeasuredSchedule | None = None
    baseline: MeasuredSchedule | None = None
    finalists: Sequence[MeasuredSchedule] = ()
    compared: Mapping[str, MeasuredSchedule] = field(default_factory=dict[str, MeasuredSchedule])
    numpy_s: float | None = None
    joined: MeasuredSchedule | None = None
    """Of a task, its schedule in the program's winner, which need not be its own winner."""


@dataclass(frozen=True)
class Finals:
    objective: Objective
    measure: Callable[[str, Schedule, Mapping[str, Any] | None], Measurement]
    """Measures a schedule of the named task, and leaves executing it to `remeasure`."""
    remeasure: Callable[[str, Sequence[Schedule]], list[Measurement]]
    """Verifies schedules of the named task, and times them in turns."""
    skip_reason: str | None
    """Why nothing may be executed, if so."""
    executes_baseline: bool = True
    estimate: Callable[[Assembly], Mapping[Measure, float] | None] | None = None
    """If given, it chooses among the whole schedules of a cut program, so that one is measured."""

    def select(
        self,
        tasks: Sequence[Task],
        trials: Sequence[Trial],
        compared: Mapping[str, Schedule],
        assemblies: Iterable[Sequence[tuple[Task, Parameters]]] = (),
    ) -> tuple[Comparison, list[Comparison]]:
        """Return the outcome for the program, and for each of its tasks if it is cut.

        Each of `assemblies` is a further finalist: a point of each task.
        """
        others = {name: self._measured(WHOLE, schedule) for name, schedule in compared.items()}
        of_whole = [trial for trial in trials if trial.task == WHOLE]
        # Stored trials may have stopped fitting, or belong to tasks that are no longer cut out.
        has_result = any(trial.measurement.state in ("complete", "unfit") for trial in trials)
        if all(task.name == WHOLE for task in tasks):
            baseline = self._baseline(tasks[0] if tasks else None, of_whole, has_result)
            untried = self._untried(assemblies, of_whole) if has_result else []
            reason = self.skip_reason
            return self._among_trials(WHOLE, of_whole, baseline, others, reason, untried), []
        # A task is executed only to be timed. The program as a whole is verified in any case.
        reason = self.skip_reason if self.objective.timed else "the whole program is checked"
        per_task: list[Comparison] = []
        for task in tasks:
            own = [trial for trial in trials if trial.task == task.name]
            baseline = self._baseline(task, own, bool(ranked(own, self.objective.measures)))
            per_task.append(self._among_trials(task.name, own, baseline, {}, reason))
        if not has_result:
            return self._compare(WHOLE, [], None, others, self.skip_reason), per_task
        baselines = [_Piece.at(task, task.space.baseline()) for task in tasks]
        winners = [
            _Piece(piece.task, best.schedule, best.description, best.points)
            if (best := outcome.winner) and best.description
            else piece
            for piece, outcome in zip(baselines, per_task, strict=True)
        ]
        offered = [[_Piece.at(task, point) for task, point in points] for points in assemblies]
        *rivals, (_, baseline) = joined = self._measured_whole([winners, *offered, baselines])
        finalists = [measured for _, measured in rivals]
        finalists += map(MeasuredSchedule.of, ranked(of_whole, self.objective.measures)[:1])
        if not self.objective.timed:  # Only the winner is worth executing.
            finalists = sorted(finalists, key=lambda x: self._cost(x.measurement))[:1]
        outcome = self._compare(WHOLE, finalists, baseline, others, self.skip_reason)
        won = outcome.winner and outcome.winner.schedule
        cut = (own for own, x in joined if x.schedule == won and own[0].task.name != WHOLE)
        if pieces := next(cut, None):
            per_task = list(map(self._with_joined, per_task, pieces))
        return outcome, per_task

    def _measured_whole(
        self, choices: Sequence[Sequence[_Piece]]
    ) -> list[tuple[Sequence[_Piece], MeasuredSchedule]]:
        """Join each choice into one schedule, and measure those that may win.

        The last one is the baseline, which has a time in any case.
        """
        known: dict[Schedule, MeasuredSchedule] = {}
        assemblies = ([(x.task, x.points[x.task.name]) for x in pieces] for pieces in choices)
        estimates = [self.estimate and self.estimate(assembly) for assembly in assemblies]
        found = {n: self._composed(choices[n], known) for n, x in enumerate(estimates) if not x}
        last, measure, missed = len(choices) - 1, self.objective.measures[0], dict[Measure, float]()
        order = sorted((x[measure], n, x) for n, x in enumerate(estimates) if x)
        for _, number, estimate in order:
            found[number] = self._composed(choices[number], known)
            if (priced := found[number].measurement).device_s:
                # Some of the host's ops are in no task.
                missed = {name: (priced.value(name) or 0) - x for name, x in estimate.items()}
                break
        if last not in found:
            own = {name: x + missed.get(name, 0) for name, x in (estimates[last] or {}).items()}
            estimated = replace(Measurement("complete"), **own)
            baseline = _joined(choices[last], estimated)
            found[last] = known.get(
                baseline.schedule, replace(baseline, unverified_reason=_ESTIMATED)
            )
        return [(choices[number], found[number]) for number in sorted(found)]

    def _with_joined(self, outcome: Comparison, piece: _Piece) -> Comparison:
        """Add the time that a task's part of the program's winner takes by itself."""
        rivals = (x for x in (outcome.winner, outcome.baseline) if x)
        known = next((x for x in rivals if x.schedule == piece.schedule), None)
        joined = known or self._measured(piece.task.name, piece.schedule, piece.description)
        return replace(outcome, joined=joined)

    def _measured(
        self, task: str, schedule: Schedule, description: Mapping[str, Any] | None = None
    ) -> MeasuredSchedule:
        return MeasuredSchedule(schedule, description, self.measure(task, schedule, description))

    def _untried(
        self, assemblies: Iterable[Sequence[tuple[Task, Parameters]]], trials: Sequence[Trial]
    ) -> list[MeasuredSchedule]:
        """Measure the points of an uncut program that no trial has reached."""
        tried = [x.candidate.parameters for x in trials if x.measurement.state == "complete"]
        pieces = [_Piece.at(task, point) for ((task, point),) in assemblies if point not in tried]
        return [
            replace(self._measured(WHOLE, x.schedule, x.description), points=x.points)
            for x in pieces
        ]

    def _baseline(
        self, task: Task | None, trials: Sequence[Trial], is_needed: bool
    ) -> MeasuredSchedule | None:
        """Return the baseline's trial. If that failed or no longer fits, measure one anew."""
        stored = next((trial for trial in reversed(trials) if trial.candidate.is_baseline), None)
        if task and is_needed and (not stored or stored.measurement.state in ("failed", "unfit")):
            candidate, schedule = task.space.candidate(task.space.baseline())
            return self._measured(task.name, schedule, candidate.description)
        return stored and MeasuredSchedule.of(stored)

    def _composed(
        self, pieces: Sequence[_Piece], known: dict[Schedule, MeasuredSchedule]
    ) -> MeasuredSchedule:
        """Join one schedule of each task, and measure it unless it is `known`."""
        whole = _joined(pieces, Measurement("complete"))
        if whole.schedule not in known:
            measurement = self.measure(WHOLE, whole.schedule, whole.description)
            known[whole.schedule] = replace(whole, measurement=measurement)
        return known[whole.schedule]

    def _among_trials(
        self,
        task: str,
        trials: Sequence[Trial],
        baseline: MeasuredSchedule | None,
        others: Mapping[str, MeasuredSchedule],
        skip_reason: str | None,
        untried: Sequence[MeasuredSchedule] = (),
    ) -> Comparison:
        measures = self.objective.measures
        order = ranked(
            pareto_front(trials, measures) if self.objective.has_front else trials, measures
        )
        if self.objective.timed:
            limit = _FINALIST_RATIO * self._cost(order[0].measurement) if order else 0
            close = [trial for trial in order if self._cost(trial.measurement) <= limit]
            finalists = [MeasuredSchedule.of(trial) for trial in close[:_MAX_FINALISTS]]
            return self._compare(task, finalists, baseline, others, skip_reason)
        # No trial has run on the further inputs yet, so the next best stands in for a wrong one.
        wrong: list[MeasuredSchedule] = []
        while True:
            rivals = [*map(MeasuredSchedule.of, order[:1]), *untried]
            finalists = sorted(rivals, key=lambda x: self._cost(x.measurement))[:1]
            outcome = self._compare(task, finalists, baseline, others, skip_reason)
            failed = [x for x in outcome.finalists if x.measurement.state == "mismatch"]
            if not failed or len(wrong) + 1 == _MAX_MISMATCHES:
                return replace(outcome, finalists=[*wrong, *outcome.finalists])
            wrong += failed
            order = [trial for trial in order if trial.number != failed[0].trial]
            untried = [x for x in untried if x.schedule != failed[0].schedule]

    def _compare(
        self,
        task: str,
        finalists: Sequence[MeasuredSchedule],
        baseline: MeasuredSchedule | None,
        others: Mapping[str, MeasuredSchedule],
        skip_reason: str | None,
    ) -> Comparison:
        # A large program's baseline is only there to be priced, unless it may win.
        is_rival = self.executes_baseline or self._winner(finalists, baseline) is baseline
        everyone = [*finalists, baseline if is_rival else None, *others.values()]
        complete = [x.schedule for x in everyone if x and x.measurement.state == "complete"]
        schedules = list(dict.fromkeys(complete))
        times = [] if skip_reason else self.remeasure(task, schedules)
        fresh = dict(zip(schedules, times, strict=False))

        def updated(measured: MeasuredSchedule) -> MeasuredSchedule:
            return measured.updated(fresh.get(measured.schedule), skip_reason or _NOT_RUN)

        finalists = [updated(finalist) for finalist in finalists]
        baseline = baseline and updated(baseline)
        winner = self._winner(finalists, baseline)
        return Comparison(
            winner=winner,
            baseline=baseline,
            finalists=finalists,
            compared={name: updated(other) for name, other in others.items()},
            numpy_s=times[-1].wall_s if len(times) > len(schedules) else None,
        )

    def _winner(
        self, finalists: Sequence[MeasuredSchedule], baseline: MeasuredSchedule | None
    ) -> MeasuredSchedule | None:
        """Return the best of those that are behind the baseline in no measure."""
        measures = self.objective.measures
        limits = (baseline and baseline.measurement.values(measures)) or ()
        eligible = [
            x
            for x in (*finalists, baseline)
            if x
            and x.measurement.state == "complete"
            and all(
                a <= b for a, b in zip(x.measurement.values(measures) or (), limits, strict=False)
            )
        ]
        return min(eligible, key=lambda x: self._cost(x.measurement), default=None)

    def _cost(self, measurement: Measurement) -> float:
        return prod(measurement.values(self.objective.measures) or (inf,))
