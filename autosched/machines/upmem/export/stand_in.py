"""Compiling DPU code with a stand-in for UPMEM's compiler: clang for 32-bit RISC-V.

Held to a DPU's number of registers, it spills much as UPMEM's compiler does, and any computer can
install it. Nothing that it compiles is run.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from autosched.errors import VerificationError
from autosched.machines.upmem.export.templates import EMULATOR

_FLAGS = (
    "--target=riscv32",
    "-march=rv32im",
    "-O2",
    "-ffreestanding",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-jump-tables",
    *(f"-ffixed-x{number}" for number in range(26, 32)),
    "-fstack-usage",
    "-S",
)
_FUNCTION = re.compile(r"^([A-Za-z_][\w.]*):.*?^\.Lfunc_end", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^\t([a-z].*)", re.MULTILINE)
_CALL = re.compile(r"(?:call|tail)\s+([\w.]+)")
_KEPT_CHARACTERS = 2000


class CompiledFunction(NamedTuple):
    assembly: str
    frame: int
    """Its own bytes of stack, without those of its callees."""

    @property
    def instructions(self) -> list[str]:
        return _INSTRUCTION.findall(self.assembly)

    @property
    def callees(self) -> set[str]:
        return {found[1] for found in map(_CALL.match, self.instructions) if found}


def why_no_stand_in() -> str | None:
    """Return why this computer cannot compile with the stand-in, or None."""
    if _clang(os.environ.get("PATH", "")):
        return None
    return "there is no clang on the PATH that compiles for RISC-V"


def compiled(source: Path, *flags: str) -> dict[str, CompiledFunction]:
    """Return each function of a C file by its name. The emulator's headers stand for the SDK's."""
    clang = _clang(os.environ.get("PATH", ""))
    assert clang is not None
    return _compiled(clang, source, *flags)


def _compiled(clang: str, source: Path, *flags: str) -> dict[str, CompiledFunction]:
    with TemporaryDirectory(prefix="autosched-stand-in-") as scratch:
        output = Path(scratch, "out.s")
        command = [clang, *_FLAGS, *flags, "-I", EMULATOR, "-o", output, source.resolve()]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
        if done.returncode:
            said = done.stderr.strip()[:_KEPT_CHARACTERS]
            raise VerificationError(f"{source}: {clang} does not compile it for RISC-V: {said}")
        assembly, usage = (
            path.read_text("utf-8", "replace") if path.exists() else ""
            for path in (output, output.with_suffix(".su"))
        )
    frames = dict(re.findall(r":([\w.]+)\t(\d+)\t", usage))
    functions = {found[1]: found[0] for found in _FUNCTION.finditer(assembly)}
    if not functions or functions.keys() - frames.keys():
        raise VerificationError(f"{source}: {clang} does not report the size of each frame")
    return {name: CompiledFunction(text, int(frames[name])) for name, text in functions.items()}


@cache
def _clang(path: str) -> str | None:
    """Return the first clang that passes a trial. Some lack RISC-V, or `-fstack-usage`."""
    with TemporaryDirectory(prefix="autosched-stand-in-") as scratch:
        (source := Path(scratch, "trial.c")).write_text("int main(void) { return 0; }\n")
        for clang in _candidates(path):
            try:
                _compiled(clang, source)
            except (VerificationError, OSError):
                continue
            return clang
    return None


def _candidates(path: str) -> Iterator[str]:
    """Yield `clang`, and then each `clang-N` from the newest to the oldest."""
    names = (x.name for folder in path.split(os.pathsep) for x in Path(folder).glob("clang-*"))
    versions = {int(found[1]) for name in names if (found := re.fullmatch(r"clang-(\d+)", name))}
    for name in ("clang", *(f"clang-{version}" for version in sorted(versions, reverse=True))):
        if found := shutil.which(name, path=path):
            yield found
