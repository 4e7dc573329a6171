"""One run: from a config to its folder."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from optuna.samplers import BaseSampler

from autosched.api import reporting
from autosched.computer import machine
from autosched.config.config import ConfigSource, load_config
from autosched.driver.preparation import Preparation
from autosched.driver.summary import agreement, outcome, task_table
from autosched.errors import InputError, VerificationError
from autosched.frontends.constants import read_constants, write_constants
from autosched.ir.text.mlir import print_function, verify
from autosched.lowering.lower import lower
from autosched.objectives.command import Command, Timer
from autosched.runner.measure import BUG
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.search.finals import Finals, Heat
from autosched.search.study import SamplerError, Study
from autosched.store.folder import RunFolder, open_run
from autosched.store.trial import TIMES, Measurement, Trial, pareto_front

Progress = Callable[[int, int, float | None], object]

_DISAGREEMENT = 0.3
"""Below this rank correlation, wall time is no guide to device time."""
_MOST_COMPLAINTS = 5

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class Result:
    """What a run found."""

    folder: Path
    schedule: Schedule | None
    """The winner. None if the run has no trial."""
    summary: dict[str, Any]
    """The content of `result.json`."""
    description: dict[str, Any] | None = field(repr=False)
    """The content of `schedule.json`."""


def tune(
    config: ConfigSource,
    *,
    out: str | Path | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    objective: Timer | str | None = None,
    sampler: BaseSampler | str | None = None,
    report: bool = True,
) -> Result:
    """Search for the fastest schedule, and write the run folder. Call again to resume or extend.

    `config` is a YAML file, or a mapping of the same shape. `overrides` maps dotted keys to
    values. `progress` is called with the trials done, the trials to do, and the best time.
    `objective` is given the paths of a candidate's files, under the keys `lowered`,
    `scheduled`, `schedule` and `params`, and returns seconds. `sampler` is any of Optuna's.
    Either may also be a name, as in a config.
    Without `report`, no picture and no `report.html` is made.
    """
    start = perf_counter()
    settings: dict[str, Any] = {"search.trials": trials, "search.jobs": jobs, "search.seed": seed}
    if isinstance(sampler, str):
        settings["search.sampler"], sampler = sampler, None
    if isinstance(objective, str):
        settings["objective"], objective = objective, None
    if not isinstance(sampler, BaseSampler | None):
        raise InputError(f"sampler: expected a name, or one such as TPESampler(), not {sampler!r}")
    if not (objective is None or callable(objective)):
        raise InputError(f"objective: expected a name or a function, not {objective!r}")
    given = {key: value for key, value in settings.items() if value is not None}
    prepared = Preparation(load_config(config, {**(overrides or {}), **given}), objective)
    return carry_out(prepared, out, start, progress, sampler, report)


def carry_out(
    prepared: Preparation,
    out: str | Path | None,
    start: float,
    progress: Progress | None = None,
    sampler: BaseSampler | None = None,
    report: bool = True,
) -> Result:
    """All of `tune` that follows its preparation, which began at `start`."""
    for warning in dict.fromkeys(prepared.warnings()):
        _log.warning(warning)
    path = prepared.config.output if out is None else Path(out)
    with open_run(path, prepared.identity, len(TIMES[prepared.objective])) as folder:
        run = _Run(prepared, folder, start)
        try:
            run.search(progress, sampler)
            result = run.finish(prepared.excuse)
        except (KeyboardInterrupt, OSError, SamplerError) as error:
            with suppress(OSError):  # The best so far is written, as far as the disk allows.
                run.finish("the run was interrupted", is_interrupted=True)
                if report and isinstance(error, KeyboardInterrupt):
                    _draw(folder.path)
            raise
        if report:
            _draw(folder.path)
    if result.summary["trials"]["failed"] and result.schedule is None:
        raise VerificationError(f"every trial failed; see {folder.path / 'trials.csv'}")
    return result


def _draw(folder: Path) -> None:
    try:
        reporting.report(folder)
    except Exception as error:  # The results are on disk, and no picture is worth losing them.
        _log.warning("the results are saved, but the report could not be made: %s", error)


class _Run:
    def __init__(self, prepared: Preparation, folder: RunFolder, start: float) -> None:
        self.prepared, self.folder, self.start = prepared, folder, start
        folder.write("config.yaml", prepared.config.filled_in())
        folder.write("program.mlir", print_function(prepared.division.function))
        constants = [folder.path / "constants.npz"] * bool(prepared.workload.constants)
        for path in constants:
            try:
                read_constants(path, prepared.division.function)
            except InputError:  # It is missing, or damaged.
                path.unlink(missing_ok=True)
                write_constants(path, prepared.workload.constants)
        self.crew, self.complaints = prepared.crew(constants), 0
        self.other_machines = self._resume()

    def _resume(self) -> list[str]:
        """Say what has changed since the stored trials. Returns the other computers."""
        prepared, folder, journal = self.prepared, self.folder, self.folder.journal
        goal = min(prepared.config.search.trials, prepared.division.space_size)
        if journal.has_only_failures and 0 < goal <= len(journal.trials):
            _log.warning("every trial in %s had failed, so the search starts again", folder.path)
            journal.start_again()
        if isinstance(timer := prepared.timer, Command) and journal.others(
            "programs", timer.version
        ):
            _log.warning(
                "%s holds times from another version of the command's program; if they do not "
                "compare with new ones, choose another folder with --out",
                folder.path,
            )
        others = journal.others("machines", machine()) if prepared.is_timed else []
        if others:
            _log.warning(
                "%s holds times from another computer (%s). New ones are scaled to them by a "
                "control candidate, and the reported ones are all taken here",
                folder.path,
                others[0],
            )
        return others

    def search(self, progress: Progress | None, sampler: BaseSampler | None) -> None:
        prepared, journal = self.prepared, self.folder.journal
        tasks, settings = prepared.division.tasks, prepared.config.search
        study = Study(tasks, self.crew, journal, prepared.objective, settings, sampler)

        def report(trial: Trial | None = None) -> None:
            if trial:
                self._complain(f"trial {trial.number}", trial.measurement, trial.candidate.script)
            if progress and tasks:
                progress(len(journal.trials), study.goal, study.best)

        report()
        study.run(report)

    def finish(self, excuse: str | None, is_interrupted: bool = False) -> Result:
        prepared, folder, trials = self.prepared, self.folder, self.folder.journal.trials
        division, objective = prepared.division, prepared.objective
        folder.write_trials("trials.csv", trials)
        if objective == "both":
            folder.write_trials("pareto.csv", pareto_front(trials))
        with self.crew.worker() as worker:
            compared = {} if is_interrupted else prepared.compared
            finals = Finals(self.crew, worker, objective, excuse)
            heat, heats = finals.hold(division.tasks, trials, compared)
        self._review(heat)
        failed = sum(trial.measurement.state != "complete" for trial in trials)
        summary = {
            "format": 1,
            "objective": objective,
            "space_size": division.space_size if division.tasks else 0,
            "trials": {"measured": len(trials) - failed, "failed": failed},
            **outcome(heat, objective),
            "numpy_is": "plain numpy" if prepared.config.workload.einsum else "numpy reference",
            "device_is": "modelled" if prepared.config.target.costs else None,
            **agreement(trials, objective),
            "tasks": task_table(division.tasks, heats, trials, objective),
            "constants": prepared.residency,
            "notes": dict(prepared.workload.notes),
            "machine": machine(),
            "other_machines": self.other_machines,
            "interrupted": is_interrupted,
            "elapsed_s": perf_counter() - self.start,
        }
        correlation = summary["rank_correlation"]
        if objective == "both" and correlation is not None and correlation < _DISAGREEMENT:
            _log.warning(
                "wall time and modelled device time disagree on this workload (rank correlation "
                "%.2f); for the device, tune with objective: device",
                correlation,
            )
        winner = heat.winner
        if winner and prepared.is_timed and not (is_interrupted or winner.measurement.interval_s):
            _log.warning(
                "the finalists could not be timed again, so the wall times are those of the "
                "search; the same command tries once more"
            )
        description = dict(winner.description or {}) if winner else None
        if winner and description:
            self._write_winner(winner.schedule, description)
        folder.write_json("result.json", summary)
        return Result(folder.path, winner and winner.schedule, summary, description)

    def _write_winner(self, schedule: Schedule, description: Mapping[str, Any]) -> None:
        function = apply_schedule(self.prepared.division.function, schedule)
        self.folder.write("schedule.mlir", str(schedule))
        self.folder.write_json("schedule.json", description)
        self.folder.write("scheduled.mlir", print_function(function))
        lower(function)
        verify(function)
        self.folder.write("lowered.mlir", print_function(function))

    def _review(self, heat: Heat) -> None:
        named = {f"the schedule '{name}'": entrant for name, entrant in heat.compared.items()}
        named |= {f"finalist {n + 1}": entrant for n, entrant in enumerate(heat.finalists)}
        if heat.baseline and (
            heat.baseline.trial is None or heat.baseline.measurement.state == "mismatch"
        ):
            named["the baseline"] = heat.baseline
        for name, entrant in named.items():
            self._complain(name, entrant.measurement, str(entrant.schedule))

    def _complain(self, what: str, measurement: Measurement, script: str) -> None:
        if measurement.state == "complete":
            return
        self.complaints += 1
        if str(measurement.problem).endswith(BUG):
            _log.error("%s failed: %s Its schedule:\n%s", what, measurement.problem, script)
        elif self.complaints <= _MOST_COMPLAINTS:
            more = "; later failures are in trials.csv" * (self.complaints == _MOST_COMPLAINTS)
            _log.warning("%s is left out: %s%s", what, measurement.problem, more)
