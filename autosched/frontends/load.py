"""Reading a program from a file, with the front end that its suffix names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.errors import InputError
from autosched.frontends.constants import CONSTANTS_FILE, read_constants
from autosched.frontends.lifting import lift_constants
from autosched.frontends.mlir import choose_functions
from autosched.frontends.program import Program
from autosched.ir.constants import mark_constants
from autosched.ir.dtypes import Shape
from autosched.ir.text import read_module


@dataclass(frozen=True)
class Request:
    """Which program of a file is wanted, and at which sizes."""

    function: str | None = None
    sizes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """Of ONNX's named dimensions."""
    shapes: Mapping[str, Shape] = field(default_factory=dict[str, Shape])
    seen: Mapping[str, Shape] = field(default_factory=dict[str, Shape])
    """The shapes of the inputs at hand. They bind what `sizes` and `shapes` leave open."""
    every: bool = False
    """With no function named: all of them, and not the only entry point."""
    values: bool = True
    """Whether a stored program must have its `constants.npz`."""


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def read_programs(path: Path, request: Request) -> list[Program]:
    if is_onnx(path):
        return [_onnx_program(path, request)]
    module = read_module(path)
    functions = choose_functions(module, str(path), request.function, request.every)
    return [_mlir_program(function, module, path, request) for function in functions]


def _onnx_program(path: Path, request: Request) -> Program:
    try:
        read_onnx = import_module("autosched.frontends.onnx.reader").read_onnx
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise InputError(f"{path}: to read ONNX, install autosched[onnx]") from None
    program = read_onnx(path, request.sizes, {**request.seen, **request.shapes})
    mark_constants(program.function, program.constants)
    return program


def _mlir_program(function: func.FuncOp, module: ModuleOp, path: Path, request: Request) -> Program:
    beside = path.with_name(CONSTANTS_FILE)
    stored = read_constants(beside, function) if request.values or beside.exists() else {}
    lifted = lift_constants(function)
    mark_constants(function, lifted)
    return Program(function, stored | lifted, inline=frozenset(lifted), module=module)
