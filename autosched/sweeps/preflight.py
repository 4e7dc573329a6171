"""Loading each workload of a sweep once, before any cell runs."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autosched.computer import rare_collections
from autosched.config.config import Config
from autosched.config.fingerprints import fingerprint_of, source_files
from autosched.config.workload import load_source
from autosched.digests import text_digest
from autosched.driver.inputs import WorkloadReader, load_inputs
from autosched.driver.preparation import check_command
from autosched.errors import InputError
from autosched.frontends.program import Program
from autosched.ir.dtypes import bytes_of
from autosched.ir.text.mlir import parse_function, print_function
from autosched.runner.worker import Worker, WorkerError
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import JOURNAL
from autosched.store.identity import Origin
from autosched.store.journal import read_identity
from autosched.sweeps.grid import Cell

_PYTHON_SECONDS = 600
"""The time in which a Python workload must build and load."""


class BuiltProgram(NamedTuple):
    """What a Python workload has built. Cells are forked, and so must not run the user's code."""

    text: str
    fingerprint: str

    def read(self, config: Config) -> Program:
        return Program(parse_function(self.text), fingerprint=self.fingerprint)


@dataclass(frozen=True)
class Preflight:
    origin: Origin
    compared: str
    """A digest of the user's own schedules."""
    operand_bytes: int
    files: frozenset[Path]
    """All that a cell reads the workload and those schedules from."""
    built: BuiltProgram | None
    checkpoints: Checkpoints
    """The sweep's own. Through them, cells share what does not depend on their targets."""

    @property
    def read(self) -> WorkloadReader | None:
        return self.built.read if self.built else None


def preflight(cells: Sequence[Cell], path: Path, checkpoints: Checkpoints) -> dict[str, Preflight]:
    """Check the inputs of each cell of the sweep in `path`, in processes that then end.

    A fork has none of the threads of a library that the caller has used, such as PyTorch, and
    would wait for them for ever. So the user's Python runs under a new interpreter.
    """
    if not any(cell.config.workload.python for cell in cells):
        return _check_cells(cells, path, checkpoints)
    try:
        with Worker(cells, is_fresh=True) as worker:
            return worker.call(_check_cells, path, checkpoints)
    except WorkerError as error:
        raise InputError(str(error)) from None


def _check_cells(
    cells: Sequence[Cell], path: Path, checkpoints: Checkpoints
) -> dict[str, Preflight]:
    found: dict[str, Preflight] = {}
    known: dict[str, Preflight] = {}
    with Worker(cells) as shared:
        for number, cell in enumerate(cells):
            config = cell.config
            out, stored = _begun(path / cell.name)
            inputs = config.workload, config.torch_source, config.compare
            key = f"{inputs!r} {config.command[:1]} {stored!r}"
            if key not in known:
                with Worker(cells) as own:  # What one Python file imports must not reach another.
                    is_python = bool(config.workload.python)
                    worker, limit = (own, _PYTHON_SECONDS) if is_python else (shared, None)
                    try:
                        known[key] = worker.call(
                            _check_cell, number, out, checkpoints, timeout=limit
                        )
                    except WorkerError as error:
                        raise cell.error(error) from None
            found[cell.name] = known[key]
    return found


def _begun(folder: Path) -> tuple[Path | None, Origin | None]:
    """Return a cell's folder and the origin of its run, if it has a sound one."""
    try:
        identity = read_identity(folder / JOURNAL)
    except InputError:  # The cell fails by itself, with this message.
        identity = None
    return (folder, identity.origin()) if identity else (None, None)


def _check_cell(
    cells: Sequence[Cell], number: int, out: Path | None, checkpoints: Checkpoints
) -> Preflight:
    """Whether a workload fits a target, or this computer, is left for its cell to find."""
    config, built = cells[number].config, list[BuiltProgram]()

    def build(config: Config) -> Program:
        program = load_source(config)
        fingerprint = fingerprint_of(program, config)
        built.append(BuiltProgram(print_function(program.function), fingerprint))
        return program

    check_command(config)
    with rare_collections():
        loaded = load_inputs(config, out, checkpoints, build if config.workload.python else None)
        if keep := loaded.keeping():
            keep()
    scripts = json.dumps({name: str(schedule) for name, schedule in loaded.compared.items()})
    return Preflight(
        loaded.origin,
        text_digest(scripts),
        sum(bytes_of(argument.type) for argument in loaded.workload.function.args),
        frozenset(Path(os.path.abspath(path)) for path in _files(config) if path.is_file()),
        built[0] if built else None,
        checkpoints,
    )


def _files(config: Config) -> list[Path]:
    section, files = config.workload, list(config.compare.values())
    files += [config.folder / section.inputs] if section.inputs else []
    if section.source_file and (config.folder / section.source_file).is_file():
        files += source_files(config)
    return files
