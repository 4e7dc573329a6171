"""Building an exported folder with its emulator, and running it on arrays."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xdsl.dialects import func

from autosched.computer import c_compiler
from autosched.errors import VerificationError
from autosched.ir.dtypes import Array, shape_of
from autosched.machines.upmem.export.signature import parameters_of

_KEPT_CHARACTERS = 2000


def why_not_buildable() -> str | None:
    """Return which tool this computer lacks to build the emulator, or None."""
    if c_compiler() is None:
        named = os.environ.get("CC")
        return f"there is no C compiler ({f'CC is {named}' if named else 'cc, gcc or clang'})"
    return None if shutil.which("make") else "there is no make to run the C compiler"


def build(folder: Path, *settings: str) -> None:
    """Run `make emulated`, with settings such as `CFLAGS=-O0`."""
    command = ["make", "--silent", "emulated", f"CC={c_compiler()}", *settings]
    _run(command, folder, "the emulated program does not build")


def emulate_calls(
    folder: Path, function: func.FuncOp, calls: Sequence[Sequence[Array]]
) -> list[dict[str, Array]]:
    """Set up once, with the first call's resident arguments, and return each call's outputs."""
    return run_emulated(folder, function, calls)[0]


def run_emulated(
    folder: Path, function: func.FuncOp, calls: Sequence[Sequence[Array]], repeats: int = 1
) -> tuple[list[dict[str, Array]], str]:
    """Run a folder that is built, and also return the counts that it prints.

    Constants among the inputs are ignored, since the folder has them.
    """
    parameters = parameters_of(function)
    arguments = [parameter for parameter in parameters if not parameter.is_result]
    with TemporaryDirectory(prefix="autosched-emulation-") as scratch:
        pairs = [(Path(scratch, f"in{n}"), Path(scratch, f"out{n}")) for n in range(len(calls))]
        for number, ((given, _), inputs) in enumerate(zip(pairs, calls, strict=True)):
            given.mkdir()
            for argument, array in zip(arguments, inputs, strict=False):
                if number == 0 or not argument.is_resident:
                    (given / f"{argument.name}.bin").write_bytes(np.asarray(array).tobytes())
        command = [str(folder.resolve() / "emulated"), *map(str, chain(*pairs)), str(repeats)]
        printed = _run(command, folder, "the emulated program failed")
        outputs = [
            {
                x.name: np.fromfile(found / f"{x.name}.bin", x.dtype).reshape(shape_of(x.type))
                for x in parameters
                if x.is_output
            }
            for _, found in pairs
        ]
    return outputs, printed


def _run(command: Sequence[str], folder: Path, failure: str) -> str:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if done.returncode:
        said = done.stderr.strip()[:_KEPT_CHARACTERS] or f"its status is {done.returncode}"
        raise VerificationError(f"{folder}: {failure}: {said}")
    return done.stdout
