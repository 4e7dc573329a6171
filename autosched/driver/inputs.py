"""Loading what a config names. A run folder's own config falls back on the folder's copies."""

import hashlib
import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

from autosched.config.config import Config, load_config
from autosched.config.workload import Workload, load_workload
from autosched.files import write_file
from autosched.frontends.arrays import as_npz
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.schedule.schedule import Schedule, apply_schedule, read_schedule
from autosched.store.folder import COPIES, JOURNAL
from autosched.store.journal import read_identity
from autosched.store.result import RESULT, Summary

AS_WRITTEN = "as written"
_ARGUMENTS = Path(COPIES, "arguments.npz")

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class RunInputs:
    workload: Workload
    compared: dict[str, Schedule]
    """The user's own schedules, by name."""

    def save_copies(self, folder: Path) -> None:
        """Give a run folder what it needs besides its program, should the originals go."""
        arguments = self.workload.inputs
        if arguments is not None and not (folder / _ARGUMENTS).exists():
            arrays = {f"arg{number}": array for number, array in enumerate(arguments)}
            write_file(folder / _ARGUMENTS, as_npz(arrays))
        for name, schedule in self.compared.items():
            write_file(folder / _copy_of_schedule(name), str(schedule))


def load_inputs(config: Config) -> RunInputs:
    """Raise InputError for whatever is wrong with the workload or the schedules to compare."""
    workload, is_handwritten = _load_workload(config)
    if not computes_in(workload.function):
        message = "nothing to tune: it has no cnm.compute or linalg op, and at most moves data"
        raise config.document.error(message, "workload")
    compared = {
        name: read_schedule(_or_copy(path, config.folder / _copy_of_schedule(name)))
        for name, path in config.compare.items()
    }
    for schedule in compared.values():
        apply_schedule(workload.function, schedule)
    if is_handwritten:
        compared.setdefault(AS_WRITTEN, Schedule())
    return RunInputs(workload, compared)


def _load_workload(config: Config) -> tuple[Workload, bool]:
    """Return the workload, and whether the user wrote computes in it."""
    section, folder = config.workload, config.folder
    if section.inputs:
        inputs = _or_copy(folder / section.inputs, folder / _ARGUMENTS)
        if inputs != folder / section.inputs:
            section = section.model_copy(update={"inputs": str(_ARGUMENTS)})
    source = section.source_file
    is_gone = source is not None and not os.path.exists(folder / source)
    identity = read_identity(folder / JOURNAL) if is_gone and _is_of_run_folder(config) else None
    if identity is None:
        workload = load_workload(replace(config, workload=section))
        return workload, any(isinstance(op, ComputeOp) for op in workload.source.walk())
    _log.warning("%s is gone, so the run resumes from its own program.mlir", folder / str(source))
    stored = {"file": "program.mlir"} | dict.fromkeys(("python", "function", "sizes", "shapes"))
    workload = load_workload(replace(config, workload=section.model_copy(update=stored)))
    summary = Summary.read_if_sound(folder / RESULT)
    workload = replace(
        workload, fingerprint=identity.workload, notes=summary.notes if summary else {}
    )
    return workload, bool(summary and AS_WRITTEN in summary.compare)


def _is_of_run_folder(config: Config) -> bool:
    """Whether the config stands in a run folder, and has that run's workload with no override."""
    own = config.folder / "config.yaml"
    if not all(map(os.path.isfile, (own, config.folder / JOURNAL, config.folder / "program.mlir"))):
        return False
    return load_config(own).workload == config.workload


def _or_copy(path: Path, copy: Path) -> Path:
    return copy if not os.path.exists(path) and os.path.isfile(copy) else path


def _copy_of_schedule(name: str) -> Path:
    return Path(COPIES, f"compare-{hashlib.sha256(name.encode()).hexdigest()[:8]}.mlir")
