"""Calling the exporter in a new interpreter.

PyTorch's memory is then given back, its threads never meet a fork, and its logs stay out of sight.
"""

import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from autosched.errors import InputError, first_line


def in_child(subject: object, function: str, *arguments: object) -> Any:
    """Call `module:function` of the exporter. A failure is an InputError that names `subject`."""
    with TemporaryDirectory(prefix="autosched-") as folder:
        call, answer = Path(folder, "call"), Path(folder, "answer")
        call.write_bytes(pickle.dumps((str(subject), function, arguments)))
        ended = subprocess.run(
            [sys.executable, "-P", "-m", __name__, call, answer],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        if ended.returncode or not answer.exists():
            raise InputError(f"{subject}: PyTorch's process {_how_it_ended(ended)}")
        result = pickle.loads(answer.read_bytes())
    if isinstance(result, InputError):
        raise result
    return result


def in_this_process(subject: object, function: str, *arguments: object) -> Any:
    """Do what `in_child` does, for arguments that cannot leave this process."""
    try:
        return resolve_name(f"{__package__}.exporter.{function}")(*arguments)
    except InputError:
        raise
    except Exception as error:  # PyTorch and transformers have many kinds.
        raise InputError(f"{subject}: {root_cause(error)}") from error


def root_cause(error: BaseException) -> str:
    """Return the first line of the error that a library's own errors are wrapped around."""
    while error.__cause__:
        error = error.__cause__
    return first_line(error)[:300]


def _how_it_ended(ended: subprocess.CompletedProcess[bytes]) -> str:
    if ended.returncode == -getattr(signal, "SIGKILL", 9):
        return "was killed, perhaps for lack of memory"
    last = ended.stderr.decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([f"ended with the status {ended.returncode}", *last])


def _serve(call: Path, answer: Path) -> None:
    subject, function, arguments = pickle.loads(call.read_bytes())
    try:
        result = in_this_process(subject, function, *arguments)
    except InputError as error:
        result = error
    answer.write_bytes(pickle.dumps(result))
    os._exit(0)  # Unloading PyTorch takes a second.


if __name__ == "__main__":
    _serve(*map(Path, sys.argv[1:]))
