"""Recognizing a run that has nothing left to do, without preparing it again."""

import hashlib
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from autosched.config.config import Config
from autosched.config.fingerprints import files_digest
from autosched.digests import file_digest, text_digest
from autosched.driver.run import Result
from autosched.errors import InputError
from autosched.files import read_text, write_file
from autosched.progress import phase
from autosched.schedule.schedule import read_schedule
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import FILES, FINISHED, JOURNAL, locked
from autosched.store.result import RESULT, Summary

_SLOW_SECONDS = 5
"""A run that took less than this is simply made again."""


def mark_finished(config: Config, files: str | None, result: Result, has_report: bool) -> None:
    """Record what a run was made from, and its files, if running it again would change nothing."""
    summary = result.summary
    is_settled = summary["best"] and (summary["best"]["verified"] or not config.sections.verify)
    if _is_repeatable(config) and is_settled and summary["elapsed_s"] > _SLOW_SECONDS:
        stamp = {"settings": _settings(config, result.folder), "workload": files}
        stamp |= {"has_report": has_report, "files": _digests(result.folder)}
        with suppress(OSError):
            write_file(result.folder / FINISHED, json.dumps(stamp))


def finished_result(config: Config, folder: Path, needs_report: bool) -> Result | None:
    """Return the stored result, unless the run's inputs, its files or autosched have changed."""
    if not (_is_repeatable(config) and (folder / FINISHED).is_file()):
        return None
    with locked(folder), suppress(InputError, OSError, ValueError, LookupError, TypeError):
        stamp = json.loads(read_text(folder / FINISHED, 1 << 20))
        if stamp["settings"] != _settings(config, folder) or needs_report > stamp["has_report"]:
            return None
        phase("checking the finished run in %s", folder)
        if stamp["files"] == _digests(folder) and stamp["workload"] == files_digest(config):
            return Result(
                folder,
                read_schedule(folder / "schedule.mlir"),
                Summary.read(folder / RESULT).as_data(),
                Description.read(folder / DESCRIPTION).as_data(),
            )
    return None


def _is_repeatable(config: Config) -> bool:
    """Measured times are taken again in each run, and a time limit may have cut a search short."""
    is_modelled = config.sections.objective == "device" and not config.search.timeout
    return is_modelled and bool(config.workload.file) and not config.compare


def _settings(config: Config, folder: Path) -> str:
    data = [
        config.filled_in(folder),
        config.target.model_dump_json(),
        config.space.model_dump_json(),
    ]
    return text_digest(json.dumps([*data, _own_digest()]))


@cache
def _own_digest() -> str:
    """Return a digest of autosched's source, since any change to it may change a result."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _digests(folder: Path) -> dict[str, str]:
    paths = [folder / name for name in (JOURNAL, *FILES)]
    paths += [inner for path in paths if path.is_dir() for inner in sorted(path.iterdir())]
    return {str(x.relative_to(folder)): file_digest(x) for x in filter(Path.is_file, paths)}
