"""Loading each workload of a sweep once, before any cell runs."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autosched.config.config import Config
from autosched.driver.inputs import load_inputs
from autosched.driver.preparation import check_command
from autosched.frontends.constants import CONSTANTS_FILE
from autosched.frontends.load import is_onnx
from autosched.ir.dtypes import bytes_of
from autosched.runner.worker import Worker, WorkerError
from autosched.sweeps.grid import Cell

_LIBRARIES = {"site-packages", "dist-packages", "__pycache__"}


@dataclass(frozen=True)
class Preflight:
    fingerprint: str
    compared: str
    """A digest of the user's own schedules."""
    operand_bytes: int
    files: frozenset[Path]
    """All that the workload and those schedules are read from."""


def preflight(cells: Sequence[Cell]) -> dict[str, Preflight]:
    """Check each cell's inputs, in another process so that this one stays small."""
    found: dict[str, Preflight] = {}
    known: dict[str, Preflight] = {}
    with Worker(cells) as shared:
        for number, cell in enumerate(cells):
            config = cell.config
            key = f"{config.workload!r} {config.compare} {config.command[:1]}"
            if key not in known:
                with Worker(cells) as own:  # What one Python file imports must not reach another.
                    known[key] = _ask(own if config.workload.python else shared, number, cell)
            found[cell.name] = known[key]
    return found


def _ask(worker: Worker, number: int, cell: Cell) -> Preflight:
    try:
        return worker.call(_preflight, number)
    except WorkerError as error:
        raise cell.error(error) from None


def _preflight(cells: Sequence[Cell], number: int) -> Preflight:
    """Whether a workload fits a target, or this computer, is left for its cell to find."""
    config, opened = cells[number].config, set[str]()

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str):
            opened.add(arguments[0])

    if config.workload.python:
        sys.addaudithook(note)
    check_command(config)
    loaded = load_inputs(config)
    scripts = json.dumps({name: str(schedule) for name, schedule in loaded.compared.items()})
    return Preflight(
        loaded.workload.fingerprint,
        hashlib.sha256(scripts.encode()).hexdigest(),
        sum(bytes_of(argument.type) for argument in loaded.workload.function.args),
        frozenset(Path(os.path.abspath(path)) for path in _files(config, set(opened))),
    )


def _files(config: Config, opened: set[str]) -> list[Path]:
    section, files = config.workload, list(config.compare.values())
    files += [config.folder / section.inputs] if section.inputs else []
    if section.file:
        file = config.folder / section.file
        beside = _external_data(file) if is_onnx(file) else [CONSTANTS_FILE]
        files += [file, *(file.parent / name for name in beside)]
    if section.python:
        file = config.folder / section.python.rpartition(":")[0]
        folder = file.resolve().parent
        opened |= {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
        near = (path for path in map(Path, opened) if path.absolute().is_relative_to(folder))
        files += [file, *(path for path in near if _is_users(path))]
    return [path for path in files if path.is_file()]


def _is_users(path: Path) -> bool:
    return not (_LIBRARIES & set(path.parts) or path.is_relative_to(Path(__file__).parents[1]))


def _external_data(path: Path) -> set[str]:
    """Return the files that an ONNX model keeps tensors in, at whatever depth they stand."""
    import onnx  # It is an extra.

    locations: set[str] = set()
    pending: list[Any] = [onnx.load(path, format="protobuf", load_external_data=False)]
    while pending:
        message = pending.pop()
        if isinstance(message, onnx.TensorProto):
            locations |= {entry.value for entry in message.external_data if entry.key == "location"}
            continue
        for field, value in message.ListFields():
            if field.message_type is not None:
                pending += [value] if hasattr(value, "ListFields") else value
    return locations
