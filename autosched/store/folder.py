"""The files of a run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from autosched.errors import InputError, cause
from autosched.files import remove_drafts, write_file
from autosched.frontends.arrays import STORED_INPUTS
from autosched.store.checkpoints import Checkpoints
from autosched.store.description import DESCRIPTION
from autosched.store.journal import Journal, read_identity
from autosched.store.manifest import STAMP
from autosched.store.result import RESULT, Summary
from autosched.store.schema import StoredFile
from autosched.store.tables import trials_as_csv
from autosched.store.timeline import TIMELINE
from autosched.store.trial import Trial

JOURNAL = "study.log"
COPIES = STORED_INPUTS.parent.name
"""The folder with copies of the arrays and schedules that the config names."""
PROGRAM = "program.mlir"
FINISHED = ".finished.json"
_LOCK = ".lock"

IR_FILES = ("scheduled.mlir", "lowered.mlir")
WINNER_FILES = ("schedule.mlir", DESCRIPTION, *IR_FILES)
"""Every winner has these. One whose machine has costs has a timeline too."""
REPORT = "report.html"
REPORT_FILES = (REPORT, "plots")
FILES = (
    "config.yaml",
    RESULT,
    "trials.csv",
    PROGRAM,
    *WINNER_FILES,
    TIMELINE,
    *REPORT_FILES,
    "pareto.csv",
    "constants.npz",
    COPIES,
)


class Finished(StoredFile):
    """The content of `.finished.json`. A run has it from the moment that its winner is chosen."""

    choice: str
    """A digest of all that the run was made from, and of the files that it had by then."""
    summary: Summary
    warnings: list[str]
    results: str | None = None
    """A digest of `result.json` and the winner's IR, once they are written."""
    report: str | None = None


class RunFolder:
    def __init__(self, path: Path, journal: Journal) -> None:
        self.path, self.journal = path, journal
        self.checkpoints = Checkpoints.within(path)

    def write(self, name: str, content: str | bytes) -> None:
        assert name.split("/")[0] in FILES
        write_file(self.path / name, content)

    def mark_unfinished(self) -> None:
        """Keep an earlier `result.json` from claiming a finished run, should this one be killed."""
        summary = Summary.read_if_sound(self.path / RESULT)
        if summary is not None:
            summary.interrupted = True
            summary.write(self.path / RESULT)

    def remove_winner(self) -> None:
        for name in (*WINNER_FILES, TIMELINE):
            (self.path / name).unlink(missing_ok=True)

    def write_trials(self, name: str, trials: Sequence[Trial]) -> None:
        self.write(name, trials_as_csv(trials))


def expect_folder(path: Path, kind: str, *names: str) -> None:
    """Raise InputError unless the folder has one of the files that mark this kind."""
    if not any(os.path.isfile(path / name) for name in names):
        why = "this is a file" if os.path.isfile(path) else "there is no such folder"
        why = f"it has no {' or '.join(names)}" if path.is_dir() else why
        raise InputError(f"{path}: expected the folder of {kind}, but {why}")


@contextmanager
def open_run(path: Path) -> Iterator[RunFolder]:
    """Open a new or earlier run, locked against other processes."""
    with preparing_run(path):
        remove_run_drafts(path)
        yield RunFolder(path, Journal(path / JOURNAL))


@contextmanager
def preparing_run(path: Path) -> Iterator[Checkpoints]:
    """Lock the folder of a new or earlier run, and give its checkpoints.

    An earlier run may yet turn out to be another one, so nothing is added to its folder.
    """
    has_begun = read_identity(path / JOURNAL) is not None
    for name in () if has_begun else FILES:
        if os.path.lexists(path / name):
            raise InputError(
                f"{path}: this is not a run folder, and a run would overwrite its {name}; "
                "choose another folder with --out"
            )
    with locked(path), Checkpoints.for_command(path, is_read_only=has_begun) as checkpoints:
        yield checkpoints


def remove_run_drafts(path: Path) -> None:
    """Remove the files that a killed run was writing. The caller holds the folder's lock."""
    remove_drafts(path, (JOURNAL, STAMP, FINISHED, *FILES))
    remove_drafts(path / COPIES)
    remove_drafts(path / "plots")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make the folder if need be. After a failure, it is removed again unless it holds anything."""
    made = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / _LOCK, blocking=False)
        lock.acquire()
    except Timeout:
        raise InputError(f"{path}: another autosched is at work in this folder") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot use it as a folder for results: {cause(error)}") from None
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if made and [*path.iterdir()] == [path / _LOCK]:
                (path / _LOCK).unlink()
                for folder in made:
                    folder.rmdir()
        raise
    finally:
        lock.release()
