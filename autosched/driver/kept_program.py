"""A large program, kept as it was read and as it was offloaded, until its run has a copy."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr, UnknownLoc
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from autosched.config.config import Config
from autosched.config.workload import Workload, load_workload
from autosched.driver.record import Record, with_stored_sample
from autosched.files import read_bytes
from autosched.frontends.constants import CONSTANTS_FILE, read_constants, write_constants
from autosched.frontends.program import Program
from autosched.frontends.torch.sample_check import STORED_SAMPLE, write_sample
from autosched.ir.analysis.walking import ops_in
from autosched.ir.text.mlir import parse_function, print_function
from autosched.store.checkpoints import Checkpoints, Phase
from autosched.store.folder import PROGRAM
from autosched.store.identity import Origin
from autosched.store.schema import MAX_BYTES

_NOTES = "notes.json"


class LoadedProgram(NamedTuple):
    workload: Workload
    origin: Origin
    text: str | None = None
    """That from which the offloaded program was read, if any."""
    record: Record | None = None
    """The run whose own program this is."""
    kept: "KeptProgram | None" = None
    """Where a new program can be kept."""

    @staticmethod
    def of(record: Record, config: Config, origin: Origin) -> "LoadedProgram":
        return LoadedProgram(record.workload(config), origin, record.program_text, record)


class KeptProgram:
    def __init__(self, checkpoints: Checkpoints, config: Config, digest: str) -> None:
        """`digest` decides the program. It is that of its files, its export or its source."""
        self._checkpoints, self._config = checkpoints, config
        self._key = f"{digest} {config.workload!r} {config.torch_source!r}"

    def keep_source(self, source: Program, origin: Origin) -> None:
        self._keep("source", source, origin, [])

    def keep_offloaded(self, workload: Workload, origin: Origin) -> str:
        """Return its text."""
        program = Program(workload.function, workload.constants, sample=workload.sample)
        warnings = [*workload.warnings, *map(str, workload.obstacles)]
        return self._keep("program", program, origin, warnings)

    def load(self) -> LoadedProgram | None:
        """Go on from the offloaded program if that is kept, and else from its source."""
        config, find = self._config, partial(self._checkpoints.find, key=self._key)
        folder = (offloaded := find("program")) or find("source")
        if not (folder and (arrays := find("arrays"))):
            return None
        notes = json.loads(read_bytes(folder / _NOTES, MAX_BYTES))
        function = parse_function(text := read_bytes(folder / PROGRAM, MAX_BYTES).decode())
        for op, place in zip(_printed_ops(function), notes["places"], strict=True):
            op.location = _location(*place) if place else UnknownLoc()
        program = Program(function, read_constants(arrays / CONSTANTS_FILE, function))
        program = with_stored_sample(program, arrays, config)
        workload = load_workload(config, program, is_offloaded=bool(offloaded))
        origin = Origin.model_validate(notes["origin"])
        if not offloaded:
            return LoadedProgram(workload, origin, kept=self)
        return LoadedProgram(replace(workload, warnings=notes["warnings"]), origin, text)

    def _keep(self, phase: Phase, program: Program, origin: Origin, warnings: list[str]) -> str:
        text, checkpoints, key = print_function(program.function), self._checkpoints, self._key

        def write_arrays(folder: Path) -> None:
            write_constants(folder / CONSTANTS_FILE, program.constants)
            if program.sample:
                write_sample(folder / STORED_SAMPLE, program.sample)

        def write(folder: Path) -> None:
            places = list(map(_place_of, _printed_ops(program.function)))
            notes = {"origin": origin.model_dump(mode="json"), "warnings": warnings}
            (folder / _NOTES).write_text(json.dumps(notes | {"places": places}))
            (folder / PROGRAM).write_bytes(text.encode())

        if checkpoints.find("arrays", key) or checkpoints.keep("arrays", key, write_arrays):
            checkpoints.keep(phase, key, write)
        return text


def _printed_ops(function: func.FuncOp) -> list[Operation]:
    return [op for op in ops_in(function) if not op.has_trait(IsTerminator)]


def _place_of(op: Operation) -> tuple[str, int, int] | None:
    """Return where the op stands in the user's file, which messages must still name."""
    at = op.location
    is_known = isinstance(at, FileLineColLoc)
    return (at.filename.data, at.line.data, at.column.data) if is_known else None


def _location(file: str, line: int, column: int) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))
