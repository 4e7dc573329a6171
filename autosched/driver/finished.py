"""Resuming a run whose winner is chosen. It needs no spaces, and is not verified again."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from xdsl.dialects import func

from autosched.computer import this_computer
from autosched.config.config import Config
from autosched.config.fingerprints import files_digest, has_same_files
from autosched.digests import file_digest, text_digest
from autosched.driver.misreads import READER_VERSION
from autosched.driver.preparation import Preparation
from autosched.driver.record import Record
from autosched.driver.result import Result
from autosched.driver.winner_ir import KeptIR, write_ir
from autosched.errors import InputError
from autosched.files import read_text
from autosched.ir.text.mlir import parse_function
from autosched.objectives.device import MODEL_VERSION
from autosched.progress import phase
from autosched.runner.evaluator import Rewritten
from autosched.schedule.schedule import Schedule, read_schedule
from autosched.store.checkpoints import Checkpoints
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import (
    FILES,
    FINISHED,
    IR_FILES,
    JOURNAL,
    REPORT,
    REPORT_FILES,
    Finished,
    locked,
    remove_run_drafts,
)
from autosched.store.result import RESULT, Summary
from autosched.store.schema import MAX_BYTES

DrawReport = Callable[[Path, func.FuncOp | None], bool]
"""It draws the report of a run, given its winner if that is at hand. It says if that has worked."""

_RESULT_FILES = (RESULT, *IR_FILES)
_CHOICE_FILES = [x for x in (JOURNAL, *FILES) if x not in (*_RESULT_FILES, *REPORT_FILES)]
_SLOW_SECONDS = 5
"""A run that took less than this is simply made again."""

_log = logging.getLogger("autosched")


@dataclass
class Conclusion:
    """A run's choice of winner, if any, and what is left: its `result.json` and its report."""

    folder: Path
    summary: Summary
    schedule: Schedule | None = None
    description: dict[str, Any] | None = None
    rewritten: Rewritten | None = None
    """The winner's IR, while it is in memory."""
    stamp: Finished | None = None
    """What is done so far. Only a choice that is kept has one."""

    def keep(self, prepared: Preparation, warnings: Sequence[str]) -> None:
        """Record the choice, if making it again would be slow and would give the same."""
        config, summary, best = prepared.config, self.summary, self.summary.best
        is_settled = best and (best.verified or prepared.skip_reason) and not summary.interrupted
        if _is_repeatable(config) and is_settled and (summary.elapsed_s or 0) > _SLOW_SECONDS:
            digest = _choice_digest(config, prepared.inputs.origin.files, self.folder, summary)
            self.stamp = Finished(choice=digest, summary=summary.model_copy(), warnings=[*warnings])
            self._save(self.stamp)

    @property
    def result(self) -> Result:
        return Result(self.folder, self.schedule, self.summary.as_dict(), self.description)

    def write_result(self) -> None:
        """Write `result.json`, which comes after the winner's IR."""
        (self.folder / REPORT).unlink(missing_ok=True)  # It shows an earlier result.
        self.summary.write(self.folder / RESULT)
        if stamp := self.stamp:
            stamp.results, stamp.report = _digest_of(self.folder, _RESULT_FILES), None
            self._save(stamp)

    def draw(self, draw: DrawReport | None) -> None:
        """Draw the report, unless it is there."""
        stamp, folder = self.stamp, self.folder
        if draw is None or (stamp and stamp.report == _digest_of(folder, REPORT_FILES)):
            return
        if draw(folder, self._scheduled()) and stamp:
            stamp.report = _digest_of(folder, REPORT_FILES)
            self._save(stamp)

    def _scheduled(self) -> func.FuncOp | None:
        if self.rewritten:
            return self.rewritten.scheduled
        if not self.stamp:
            return None
        path = self.folder / "scheduled.mlir"  # The stamp has shown that it is unchanged.
        return parse_function(read_text(path, MAX_BYTES), str(path))

    def _save(self, stamp: Finished) -> None:
        with suppress(OSError):
            stamp.write(self.folder / FINISHED)


def finished_result(config: Config, folder: Path, draw: DrawReport | None) -> Result | None:
    """Return the stored result, unless the run's inputs, its files or a version have changed.

    The winner's IR, `result.json` and the report are made if they are missing or damaged.
    """
    if not (stamp := _is_repeatable(config) and Finished.read_if_sound(folder / FINISHED)):
        return None
    phase("checking the finished run in %s", folder)
    with locked(folder), suppress(InputError, OSError):
        remove_run_drafts(folder)
        if stamp.choice != _choice_digest(config, files_digest(config), folder, stamp.summary):
            return None
        if not has_same_files(config, (record := Record.of(folder)).identity.other_files):
            return None
        schedule = read_schedule(folder / "schedule.mlir")
        description = Description.read(folder / DESCRIPTION).as_data()
        conclusion = Conclusion(folder, stamp.summary, schedule, description, stamp=stamp)
        if stamp.results == _digest_of(folder, _RESULT_FILES):
            conclusion.summary = Summary.read(folder / RESULT)  # It has the run's whole time.
        else:
            conclusion.rewritten = _write_winner(record, config, schedule)
            conclusion.write_result()
        Checkpoints.within(folder).clear()
        for warning in stamp.warnings:
            _log.warning(warning)
        conclusion.draw(draw)
        return conclusion.result
    return None


def _write_winner(record: Record, config: Config, schedule: Schedule) -> Rewritten | None:
    """Write the winner's IR. Return it too, unless its text was kept."""
    kept = KeptIR(Checkpoints.within(record.folder), record.identity.program, schedule)
    if texts := kept.texts():
        write_ir(lambda: texts, record.folder)
        return None
    rewritten = Rewritten.of(record.workload(config).function, schedule)
    with kept.printing(rewritten, is_large=True) as printed:
        write_ir(printed, record.folder)
    return rewritten


def _is_repeatable(config: Config) -> bool:
    """Measured times are taken again in each run, and a time limit may have cut a search short."""
    is_modelled = (
        config.objective in ("simulated", "device", "energy") and not config.search.timeout
    )
    has_files = bool(config.workload.file or config.torch_source)
    return is_modelled and has_files and not config.compare


def _choice_digest(config: Config, files: str | None, folder: Path, summary: Summary) -> str:
    """Hash a run's inputs and its choice. `files` is the digest of the workload's files."""
    settings = [
        config.filled_in(folder),
        *(x.model_dump_json() for x in (config.target, config.space)),
    ]
    # Another computer may have the memory to verify a winner that this one could not.
    computer = None if summary.best and summary.best.verified else this_computer()
    outputs = _digest_of(folder, _CHOICE_FILES), summary.as_data()
    release = next((installed.version for installed in distributions(name="autosched")), None)
    versions = [[release], MODEL_VERSION, READER_VERSION]
    return text_digest(json.dumps([versions, computer, settings, files, outputs], sort_keys=True))


def _digest_of(folder: Path, names: Iterable[str]) -> str:
    paths = [folder / name for name in names]
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.iterdir())]
    digests = {str(x.relative_to(folder)): x.is_file() and file_digest(x) for x in paths}
    return text_digest(json.dumps(digests))
