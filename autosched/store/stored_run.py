"""A run folder, read back with nothing from outside it, and left as it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from autosched.documents import read_document
from autosched.errors import InputError
from autosched.files import cause, read_text
from autosched.store.folder import JOURNAL
from autosched.store.journal import read_trials
from autosched.store.trial import TIMES, ObjectiveName, Trial, ranked

MAX_BYTES = 1 << 30
PHASES = ("scatter", "kernel", "gather", "host")

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
Model = TypeVar("Model", bound=BaseModel)


class Row(BaseModel):
    """One schedule's figures."""

    trial: int | None = None
    wall_s: Seconds = None
    device_s: Seconds = None
    command_s: Seconds = None
    device_breakdown: dict[str, Seconds] | None = None
    extrapolated_from: list[str] = []
    occupancy: float | None = None
    bytes_moved: int | None = None
    verified: bool = False
    unverified_reason: str | None = None
    tied_with_best: bool = False
    problem: str | None = None


class TaskRow(BaseModel):
    name: str
    count: int
    trials: int
    baseline_s: Seconds
    best_s: Seconds
    share: float | None
    gain: float | None


class Summary(BaseModel):
    """What reports use of `result.json`."""

    format: Literal[1]
    objective: ObjectiveName
    trials: dict[str, int]
    space_size: int | None = None
    best: Row | None = None
    baseline: Row | None = None
    compare: dict[str, Row] = {}
    numpy_s: Seconds = None
    numpy_is: str = "numpy"
    rank_correlation: float | None = None
    tasks: list[TaskRow] = []
    machine: str | None = None
    other_machines: list[str] = []
    interrupted: bool = False


class _Class(BaseModel):
    kind: str
    extent: int
    levels: dict[str, int]
    host: int
    kernel: int
    tile: int | None


class _Sharing(BaseModel):
    name: str
    level: int


class _Compute(BaseModel):
    units: dict[str, int]
    classes: dict[str, _Class]
    loop_order: list[str]
    sharing: list[_Sharing]
    combine: str | None
    fused: list[str] = []
    same_as: str | None = None


class _Description(BaseModel):
    format: Literal[1]
    computes: dict[str, _Compute]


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
    def times(self) -> tuple[str, ...]:
        return TIMES[self.summary.objective]

    @property
    def rows(self) -> list[tuple[str, Row]]:
        summary = self.summary
        named = [("best", summary.best), ("baseline", summary.baseline), *summary.compare.items()]
        return [(name, row) for name, row in named if row]

    @property
    def is_cut(self) -> bool:
        return any(trial.task for trial in self.trials)

    def text(self, name: str) -> str | None:
        path = self.folder / name
        return read_text(path, MAX_BYTES) if path.exists() else None


def read_json(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        if place == "format" and isinstance(first["input"], int) and first["input"] > 1:
            raise InputError(f"{path}: a later version of autosched wrote it") from None
        where = f"{place}: " if place else ""
        raise InputError(f"{path}: the file is damaged ({where}{first['msg']})") from None


def read_run(folder: Path) -> StoredRun:
    if not (folder / JOURNAL).is_file():
        why = f"it has no {JOURNAL}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder}: expected the folder of a run, but {why}")
    try:
        trials = read_trials(folder / JOURNAL)
    except OSError as error:
        raise InputError(f"{folder / JOURNAL}: cannot read it: {cause(error)}") from None
    config = read_document(folder / "config.yaml").data
    if not isinstance(config, Mapping) or not isinstance(config.get("workload"), Mapping):
        raise InputError(f"{folder / 'config.yaml'}: the file is damaged (it has no workload)")
    result, winner, script = (folder / n for n in ("result.json", "schedule.json", "schedule.mlir"))
    summary = read_json(result, Summary) if result.exists() else None
    if summary is None or sum(summary.trials.values()) < len(trials):
        return _unfinished(folder, config, trials)
    if not (summary.best and winner.exists()):
        return StoredRun(folder, config, trials, summary, True, None, None)
    description = read_json(winner, _Description).model_dump(exclude_unset=True)
    return StoredRun(
        folder, config, trials, summary, True, description, read_text(script, MAX_BYTES)
    )


def _unfinished(folder: Path, config: Mapping[str, Any], trials: list[Trial]) -> StoredRun:
    """A run that was killed, or still runs. The trials of tasks make no whole winner."""
    named = config.get("objective")
    objective: ObjectiveName = named if named in ("wall", "device", "both") else "command"
    if any(trial.measurement.command_s for trial in trials):  # A Python function is in no config.
        objective = "command"
    whole = ranked((trial for trial in trials if not trial.task), objective)
    baseline = next((trial for trial in whole if trial.candidate.is_baseline), None)
    failed = sum(trial.measurement.state != "complete" for trial in trials)
    summary = Summary(
        format=1,
        objective=objective,
        trials={"measured": len(trials) - failed, "failed": failed},
        best=_row(whole[0]) if whole else None,
        baseline=baseline and _row(baseline),
    )
    best = whole[0].candidate if whole else None
    description, script = (best.description, best.script) if best else (None, None)
    return StoredRun(folder, config, trials, summary, False, description, script)


def _row(trial: Trial) -> Row:
    measured, device = trial.measurement, dict(trial.measurement.device or {})
    return Row(
        trial=trial.number,
        wall_s=measured.wall_s,
        device_s=measured.device_s,
        command_s=measured.command_s,
        extrapolated_from=device.pop("extrapolated", []),
        device_breakdown=device or None,
        occupancy=measured.occupancy,
        bytes_moved=measured.bytes_moved,
        verified=measured.is_verified,
        unverified_reason=None if measured.is_verified else "the run did not finish",
    )
