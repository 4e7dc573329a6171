"""Reading a program from a file, with the front end that its suffix names."""

from dataclasses import replace
from pathlib import Path

from autosched.frontends.constants import CONSTANTS_FILE, read_constants
from autosched.frontends.mlir import read_mlir
from autosched.frontends.onnx.reader import read_onnx
from autosched.frontends.program import Program, Request
from autosched.ir.dialect.constants import mark_constants
from autosched.passes.lift_constants import lift_constants


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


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
