"""Reading a program from a file, with the front end that its suffix names."""

import re
from dataclasses import replace
from pathlib import Path

from autosched.frontends.constants import CONSTANTS_FILE, read_constants
from autosched.frontends.mlir import read_mlir
from autosched.frontends.onnx.reader import data_files, read_onnx
from autosched.frontends.program import Program, Request
from autosched.ir.dialect.constants import CONSTANT, mark_constants
from autosched.ir.text.mlir import read_source
from autosched.passes.lift_constants import lift_constants

_CONSTANT_MARK = re.compile(rf'(?m)^(?:(?!//).)*?\b{re.escape(CONSTANT)}"?\s*=')


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def files_of(path: Path) -> list[Path]:
    """Return the file itself, and then the files that hold its weights. None of those is read."""
    if is_onnx(path):
        return [path, *data_files(path)]
    beside = path.with_name(CONSTANTS_FILE)
    has_constants = beside.exists() and _CONSTANT_MARK.search(read_source(path).text)
    return [path, beside] if has_constants else [path]


def read_programs(path: Path, request: Request) -> list[Program]:
    if is_onnx(path):
        return [_onnx_program(path, request)]
    return [_with_constants(program, path, request) for program in read_mlir(path, request)]


def _onnx_program(path: Path, request: Request) -> Program:
    program = read_onnx(path, request.sizes, {**request.seen, **request.shapes})
    mark_constants(program.function, program.constants)
    return program


def _with_constants(program: Program, path: Path, request: Request) -> Program:
    function, beside = program.function, path.with_name(CONSTANTS_FILE)
    stored = read_constants(beside, function) if request.values or beside.exists() else {}
    lifted = lift_constants(function)
    mark_constants(function, lifted)
    return replace(program, constants=stored | lifted, inline=frozenset(lifted))
