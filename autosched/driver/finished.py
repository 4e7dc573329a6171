"""Recognizing a run that has nothing left to do, without building its spaces and verifying it."""

import json
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from autosched.config.config import Config
from autosched.config.fingerprints import files_digest
from autosched.digests import file_digest, text_digest
from autosched.driver.misreads import READER_VERSION
from autosched.driver.result import Result
from autosched.errors import InputError
from autosched.objectives.device import MODEL_VERSION
from autosched.progress import phase
from autosched.schedule.schedule import read_schedule
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import FILES, FINISHED, JOURNAL, Finished, locked
from autosched.store.result import RESULT, Summary

_SLOW_SECONDS = 5
"""A run that took less than this is simply made again."""


def mark_finished(config: Config, files: str | None, result: Result, has_report: bool) -> None:
    """Record what a run was made from, and its files, if running it again would change nothing."""
    best, seconds = result.summary["best"], result.summary["elapsed_s"] or 0
    is_settled = best and (best["verified"] or not config.sections.verify)
    if _is_repeatable(config) and is_settled and seconds > _SLOW_SECONDS:
        stamp = Finished(digest=_digest(config, files, result.folder), has_report=has_report)
        with suppress(OSError):
            stamp.write(result.folder / FINISHED)


def finished_result(config: Config, folder: Path, needs_report: bool) -> Result | None:
    """Return the stored result, unless the run's inputs, its files or a version have changed."""
    stamp = _is_repeatable(config) and Finished.read_if_sound(folder / FINISHED)
    if not stamp or (needs_report and not stamp.has_report):
        return None
    phase("checking the finished run in %s", folder)
    with locked(folder), suppress(InputError, OSError):
        if stamp.digest == _digest(config, files_digest(config), folder):
            summary, description = (
                Summary.read(folder / RESULT),
                Description.read(folder / DESCRIPTION),
            )
            schedule = read_schedule(folder / "schedule.mlir")
            return Result(folder, schedule, summary.as_dict(), description.as_data())
    return None


def _is_repeatable(config: Config) -> bool:
    """Measured times are taken again in each run, and a time limit may have cut a search short."""
    is_modelled = config.objective in ("simulated", "device") and not config.search.timeout
    has_files = bool(config.workload.file or config.torch_source)
    return is_modelled and has_files and not config.compare


def _digest(config: Config, files: str | None, folder: Path) -> str:
    """Hash a run's inputs and outputs. `files` is the digest of the workload's files."""
    releases = [installed.version for installed in distributions(name="autosched")]
    settings = [
        config.filled_in(folder),
        *(x.model_dump_json() for x in (config.target, config.space)),
    ]
    paths = [folder / name for name in (JOURNAL, *FILES)]
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.iterdir())]
    outputs = {str(x.relative_to(folder)): x.is_file() and file_digest(x) for x in paths}
    return text_digest(
        json.dumps([releases[:1], MODEL_VERSION, READER_VERSION, settings, files, outputs])
    )
