"""A run folder, read back with nothing from outside it, and left as it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autosched.documents import read_document
from autosched.errors import InputError
from autosched.files import read_text
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import JOURNAL, expect_folder
from autosched.store.journal import Journal
from autosched.store.measures import device_basis
from autosched.store.result import RESULT, ScheduleRow, Summary
from autosched.store.schema import MAX_BYTES
from autosched.store.trial import MEASURES, Measure, ObjectiveName, Trial, count_trials, ranked


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    config: Mapping[str, Any]
    trials: list[Trial]
    summary: Summary
    is_finished: bool
    """Whether `result.json` covers every trial. If not, the summary is made from the trials."""
    description: Mapping[str, Any] | None
    """The winner, as in `schedule.json`."""
    script: str | None

    @property
    def measures(self) -> tuple[Measure, ...]:
        return MEASURES[self.summary.objective]

    @property
    def is_cut(self) -> bool:
        return any(trial.task for trial in self.trials)

    def text(self, name: str) -> str | None:
        path = self.folder / name
        return read_text(path, MAX_BYTES) if path.exists() else None


def read_run(folder: Path) -> StoredRun:
    expect_folder(folder, "a run", JOURNAL)
    journal = Journal(folder / JOURNAL)
    trials = journal.trials
    config = read_document(folder / "config.yaml").data
    if not isinstance(config, Mapping) or not isinstance(config.get("workload"), Mapping):
        raise InputError(f"{folder / 'config.yaml'}: the file is damaged (it has no workload)")
    result, winner, script = (folder / n for n in (RESULT, DESCRIPTION, "schedule.mlir"))
    summary = Summary.read(result) if result.exists() else None
    if summary is None or sum(summary.trials.values()) < len(trials):
        objective = journal.identity.objective if journal.identity else "wall"
        return _unfinished(folder, config, trials, objective)
    if not (summary.best and winner.exists()):
        return StoredRun(folder, config, trials, summary, True, None, None)
    description = Description.read(winner).as_data()
    return StoredRun(
        folder, config, trials, summary, True, description, read_text(script, MAX_BYTES)
    )


def _unfinished(
    folder: Path, config: Mapping[str, Any], trials: list[Trial], objective: ObjectiveName
) -> StoredRun:
    """Summarize a run that was killed, or still runs. Trials of tasks make no whole winner."""
    whole = ranked((trial for trial in trials if not trial.task), MEASURES[objective])
    baseline = next((trial for trial in whole if trial.candidate.is_baseline), None)

    def row(trial: Trial | None) -> ScheduleRow | None:
        return trial and ScheduleRow.of(trial.measurement, trial.number, "the run did not finish")

    best, counts = next(iter(whole), None), count_trials(trials)
    summary = Summary(
        format=1, objective=objective, trials=counts, best=row(best), baseline=row(baseline)
    )
    if best and best.measurement.device_s:
        summary.device_is = device_basis([objective])
    description, script = (
        (best.candidate.description, best.candidate.script) if best else (None, None)
    )
    return StoredRun(folder, config, trials, summary, False, description, script)
