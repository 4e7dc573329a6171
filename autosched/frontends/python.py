"""A program that a Python function builds with `autosched.builder`."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.errors import InputError, cause, suggest
from autosched.frontends.builder.program import building
from autosched.frontends.builder.tensors import Tensor, value_of
from autosched.ir.text.mlir import print_op, verify


def build(function: Callable[..., Any], *arguments: Any) -> func.FuncOp:
    with building() as program:
        returned = function(*arguments)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if not results or not all(isinstance(result, Tensor) for result in results):
            raise ValueError(f"the function must return a tensor, or several, not {returned!r}")
        built = program.finish(list(map(value_of, results)))
    verify(built)
    return built


def to_mlir(function: Callable[..., Any], *arguments: Any) -> str:
    """The linalg and tensor IR that `function(*arguments)` builds."""
    return print_op(ModuleOp([build(function, *arguments)]))


def load_python(path: Path, name: str, sizes: Mapping[str, Any], dtype: str) -> func.FuncOp:
    """Run the user's file, which may import its neighbours, and call one of its functions."""
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path), run_name=path.stem)
            if not callable(function := names.get(name)):
                known = [key for key, value in names.items() if inspect.isfunction(value)]
                raise InputError(f"{path}: there is no function '{name}'; {suggest(name, known)}")
            takes = len(inspect.signature(function).parameters)
            return build(function, *(dict(sizes), dtype)[:takes])
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # The user's code may raise anything.
        raise InputError(_described(error, path)) from error
    finally:
        sys.path.remove(folder)


def _described(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError):
        return f"{error.filename or path}:{error.lineno}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    if isinstance(error, OSError) and not lines:
        return f"{path}: cannot read it: {cause(error)}"
    kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
    return f"{path}{f':{lines[-1]}' if lines else ''}: {kind}{error}"
