"""A program that a Python function builds with `autosched.builder`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.frontends.builder.program import building
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.frontends.user_code import user_function
from autosched.ir.text.mlir import print_op, verify


def build(function: Callable[..., Any], *arguments: Any) -> func.FuncOp:
    with building() as program:
        returned = function(*arguments)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if not results or not all(isinstance(result, Tensor) for result in results):
            raise ValueError(f"the function must return a tensor, or several, not {returned!r}")
        built = program.finish(list(map(tensor_value, results)))
    verify(built)
    return built


def to_mlir(function: Callable[..., Any], *arguments: Any) -> str:
    """The linalg and tensor IR that `function(*arguments)` builds."""
    return print_op(ModuleOp([build(function, *arguments)]))


def load_python(path: Path, name: str, sizes: Mapping[str, Any], dtype: str) -> func.FuncOp:
    with user_function(path, name, sizes, dtype) as function:
        return build(function)
