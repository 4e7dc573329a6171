"""A large program as offloading has left it, which is kept until its run has a `program.mlir`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr, UnknownLoc
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from autosched.config.config import Config
from autosched.config.fingerprints import export_key
from autosched.config.workload import Workload, load_workload
from autosched.files import read_bytes
from autosched.frontends.constants import CONSTANTS_FILE, read_constants, write_constants
from autosched.frontends.program import Program
from autosched.frontends.torch.sample_check import STORED_SAMPLE, read_sample, write_sample
from autosched.ir.analysis.walking import ops_in
from autosched.ir.text.mlir import parse_function, print_function
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import PROGRAM
from autosched.store.identity import Origin
from autosched.store.schema import MAX_BYTES

_NOTES = "notes.json"


class KeptProgram(NamedTuple):
    workload: Workload
    origin: Origin
    text: str


def keep_program(
    checkpoints: Checkpoints, config: Config, workload: Workload, origin: Origin
) -> str:
    """Keep it under the digest of its files, or else under its fingerprint. Return its text."""
    text = print_function(workload.function)

    def write(folder: Path) -> None:
        notes = {
            "origin": origin.model_dump(mode="json"),
            "warnings": [*workload.warnings, *map(str, workload.obstacles)],
            "places": list(map(_place_of, _printed_ops(workload.function))),
        }
        (folder / _NOTES).write_text(json.dumps(notes))
        (folder / PROGRAM).write_bytes(text.encode())
        write_constants(folder / CONSTANTS_FILE, workload.constants)
        if workload.sample:
            write_sample(folder / STORED_SAMPLE, workload.sample)

    checkpoints.keep("program", _key_of(config, origin.files or origin.workload), write)
    return text


def kept_program(checkpoints: Checkpoints, config: Config, digest: str) -> KeptProgram | None:
    if not (folder := checkpoints.find("program", _key_of(config, digest))):
        return None
    notes = json.loads(read_bytes(folder / _NOTES, MAX_BYTES))
    function = parse_function(text := read_bytes(folder / PROGRAM, MAX_BYTES).decode())
    for op, place in zip(_printed_ops(function), notes["places"], strict=True):
        op.location = _location(*place) if place else UnknownLoc()
    program = Program(function, read_constants(folder / CONSTANTS_FILE, function))
    if (stored := folder / STORED_SAMPLE).exists():
        has_logits = config.workload.transformers is not None
        program = replace(program, sample=read_sample(stored, function, has_logits))
    workload = load_workload(config, program, is_offloaded=True)
    return KeptProgram(
        replace(workload, warnings=notes["warnings"]), Origin.model_validate(notes["origin"]), text
    )


def _key_of(config: Config, digest: str) -> str:
    return f"{export_key(config, digest)} {config.workload.model_dump_json()}"


def _printed_ops(function: func.FuncOp) -> list[Operation]:
    return [op for op in ops_in(function) if not op.has_trait(IsTerminator)]


def _place_of(op: Operation) -> tuple[str, int, int] | None:
    """Return where the op stands in the user's file, which messages must still name."""
    at = op.location
    is_known = isinstance(at, FileLineColLoc)
    return (at.filename.data, at.line.data, at.column.data) if is_known else None


def _location(file: str, line: int, column: int) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))
