"""The files of a run."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from autosched.errors import InputError
from autosched.files import cause, write_file
from autosched.store.journal import Journal
from autosched.store.trial import Trial

_JOURNAL = "study.log"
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
)
_COLUMNS = ("number", "schedule", "state", "wall_s", "device_s", "occupancy")


class RunFolder:
    def __init__(self, path: Path, journal: Journal) -> None:
        self.path, self.journal = path, journal

    def write(self, name: str, content: str | bytes) -> None:
        assert name.split("/")[0] in _FILES
        write_file(self.path / name, content)

    def write_json(self, name: str, data: Mapping[str, Any]) -> None:
        self.write(name, json.dumps(data, indent=2) + "\n")

    def write_trials(self, trials: Sequence[Trial]) -> None:
        names = list(dict.fromkeys(name for t in trials for name in t.candidate.parameters))
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(_as_text, (*_COLUMNS, *names)))
        for trial in trials:
            candidate, measured = trial.candidate, trial.measurement
            row = [trial.number, candidate.steps, measured.state, measured.wall_s, None]
            row += [measured.occupancy, *map(candidate.parameters.get, names)]
            writer.writerow(map(_as_text, row))
        self.write("trials.csv", text.getvalue())


def _as_text(cell: object) -> object:
    """A spreadsheet must not run the user's names as formulas."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


@contextmanager
def open_run(path: Path, identity: Mapping[str, str]) -> Iterator[RunFolder]:
    """A new or earlier run of the same identity, locked against other processes."""
    lock = FileLock(path / ".lock", blocking=False)
    try:
        if not (path / _JOURNAL).exists():
            for name in (name for name in _FILES if (path / name).exists()):
                raise InputError(
                    f"{path}: this is not a run folder, and a run would overwrite its {name}; "
                    "choose another folder with --out"
                )
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{path}: another autosched is tuning in this folder") from None
    except OSError as error:
        raise InputError(f"{path}: cannot use it as the run folder: {cause(error)}") from None
    try:
        yield RunFolder(path, Journal(path / _JOURNAL, identity))
    finally:
        lock.release()
