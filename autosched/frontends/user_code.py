"""Running a function in one of the user's Python files."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from autosched.errors import InputError, cause, suggest


@contextmanager
def user_function(
    path: Path, name: str, sizes: Mapping[str, Any], dtype: str
) -> Iterator[Callable[[], Any]]:
    """Run the file, which may import its neighbours, and yield one of its functions.

    That is given as many of `sizes` and `dtype` as it takes. Whatever fails is an InputError.
    """
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path), run_name=path.stem)
            if not callable(function := names.get(name)):
                known = [key for key, value in names.items() if inspect.isfunction(value)]
                raise InputError(f"{path}: there is no function '{name}'; {suggest(name, known)}")
            takes = len(inspect.signature(function).parameters)
            yield partial(function, *(dict(sizes), dtype)[:takes])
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
