"""Recognizing a run whose results are written, without building its spaces and verifying it."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from autosched.computer import this_computer
from autosched.config.config import Config
from autosched.config.fingerprints import files_digest
from autosched.digests import file_digest, text_digest
from autosched.driver.misreads import READER_VERSION
from autosched.driver.preparation import Preparation
from autosched.driver.result import Result
from autosched.errors import InputError
from autosched.objectives.device import MODEL_VERSION
from autosched.progress import phase
from autosched.schedule.schedule import read_schedule
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import FILES, FINISHED, JOURNAL, REPORT_FILES, Finished, locked
from autosched.store.journal import Journal
from autosched.store.result import RESULT, Summary

Draw = Callable[[], bool]
"""It draws a run's report, and says whether that has worked."""

_SLOW_SECONDS = 5
"""A run that took less than this is simply made again."""


def finish(prepared: Preparation, result: Result, draw: Draw | None) -> None:
    """Draw the report. Before and after that, record what need not be done again."""
    config, summary, best = prepared.config, result.summary, result.summary["best"]
    is_settled = best and (best["verified"] or prepared.skip_reason) and not summary["interrupted"]
    is_slow = (summary["elapsed_s"] or 0) > _SLOW_SECONDS
    if _is_repeatable(config) and is_settled and is_slow and not _lacks_an_optimum(prepared):
        digest = _results_digest(config, prepared.inputs.origin.files, result)
        _stamp(result.folder, Finished(results=digest), draw)
    elif draw:
        draw()


def finished_result(config: Config, folder: Path, draw: Draw | None) -> Result | None:
    """Return the stored result, unless the run's inputs, its files or a version have changed.

    A report that is missing or damaged is drawn.
    """
    if not (stamp := _is_repeatable(config) and Finished.read_if_sound(folder / FINISHED)):
        return None
    phase("checking the finished run in %s", folder)
    with locked(folder), suppress(InputError, OSError):
        summary = Summary.read(folder / RESULT).as_dict()
        description = Description.read(folder / DESCRIPTION).as_data()
        result = Result(folder, None, summary, description)
        if stamp.results == _results_digest(config, files_digest(config), result):
            if draw and stamp.report != _digest_of(folder, REPORT_FILES):
                _stamp(folder, stamp, draw)
            return Result(folder, read_schedule(folder / "schedule.mlir"), summary, description)
    return None


def _stamp(folder: Path, stamp: Finished, draw: Draw | None) -> None:
    with suppress(OSError):
        stamp.write(folder / FINISHED)
    if draw and draw():
        with suppress(OSError):
            report = _digest_of(folder, REPORT_FILES)
            Finished(results=stamp.results, report=report).write(folder / FINISHED)


def _is_repeatable(config: Config) -> bool:
    """Measured times are taken again in each run, and a time limit may have cut a search short."""
    is_modelled = (
        config.objective in ("simulated", "device", "energy") and not config.search.timeout
    )
    has_files = bool(config.workload.file or config.torch_source)
    return is_modelled and has_files and not config.compare


def _lacks_an_optimum(prepared: Preparation) -> bool:
    """Whether a task's exact search has failed, as for lack of memory. The next run tries again."""
    settings = prepared.config.search
    if settings.sampler != "auto" or settings.trials < 2:
        return False
    optima = Journal(prepared.out / JOURNAL).optima
    return any(task.name not in optima for task in prepared.partition.searched)


def _results_digest(config: Config, files: str | None, result: Result) -> str:
    """Hash a run's inputs and results. `files` is the digest of the workload's files."""
    releases = [installed.version for installed in distributions(name="autosched")]
    settings = [
        config.filled_in(result.folder),
        *(x.model_dump_json() for x in (config.target, config.space)),
    ]
    # Another computer may have the memory to verify a winner that this one could not.
    best = result.summary["best"]
    computer = None if best and best["verified"] else this_computer()
    outputs = _digest_of(result.folder, (x for x in (JOURNAL, *FILES) if x not in REPORT_FILES))
    versions = [releases[:1], MODEL_VERSION, READER_VERSION]
    return text_digest(json.dumps([versions, computer, settings, files, outputs]))


def _digest_of(folder: Path, names: Iterable[str]) -> str:
    paths = [folder / name for name in names]
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.iterdir())]
    digests = {str(x.relative_to(folder)): x.is_file() and file_digest(x) for x in paths}
    return text_digest(json.dumps(digests))
