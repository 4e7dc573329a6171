"""The files of a run."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autosched.errors import InputError
from autosched.files import as_csv, cause, write_file
from autosched.store.journal import Journal
from autosched.store.trial import Trial

JOURNAL = "study.log"
_FILES = (
    "config.yaml",
    "result.json",
    "trials.csv",
    "program.mlir",
    "schedule.mlir",
    "schedule.json",
    "scheduled.mlir",
    "lowered.mlir",
    "report.html",
    "plots",
    "pareto.csv",
    "constants.npz",
)
_MEASURED = ("state", "wall_s", "device_s", "occupancy")


class RunFolder:
    def __init__(self, path: Path, journal: Journal) -> None:
        self.path, self.journal = path, journal

    def write(self, name: str, content: str | bytes) -> None:
        assert name.split("/")[0] in _FILES
        write_file(self.path / name, content)

    def write_json(self, name: str, data: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(data, indent=2) + "\n")

    def write_trials(self, name: str, trials: Sequence[Trial]) -> None:
        """The last three columns stand only where some trial fills them."""
        rows = [
            {
                "number": trial.number,
                "schedule": trial.candidate.steps,
                **{column: getattr(trial.measurement, column) for column in _MEASURED},
                **trial.candidate.parameters,
                "task": trial.task or None,
                "command_s": trial.measurement.command_s,
                "problem": trial.measurement.problem,
            }
            for trial in trials
        ]
        parameters = dict.fromkeys(key for t in trials for key in t.candidate.parameters)
        extras = [c for c in ("task", "command_s", "problem") if any(row[c] for row in rows)]
        columns = ["number", "schedule", *_MEASURED, *parameters, *extras]
        self.write(name, as_csv([columns, *([*map(row.get, columns)] for row in rows)]))


@contextmanager
def open_run(path: Path, identity: Mapping[str, str], directions: int = 1) -> Iterator[RunFolder]:
    """A new or earlier run of the same identity, locked against other processes."""
    for name in () if os.path.exists(path / JOURNAL) else _FILES:
        if os.path.exists(path / name):
            raise InputError(
                f"{path}: this is not a run folder, and a run would overwrite its {name}; "
                "choose another folder with --out"
            )
    with locked(path):
        yield RunFolder(path, Journal(path / JOURNAL, identity, directions))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / ".lock", blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{path}: another autosched is at work in this folder") from None
    except OSError as error:
        raise InputError(f"{path}: cannot use it as a folder for results: {cause(error)}") from None
    try:
        yield
    finally:
        lock.release()
