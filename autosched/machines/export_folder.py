"""Writing an exported folder without harm to a user's own files."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from xdsl.dialects import func

from autosched.errors import InputError, cause
from autosched.files import write_output
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.ir.dtypes import Array

MANIFEST = ".autosched-export"
"""It lists what the last export wrote, with a digest of each file."""


def constant_files(function: func.FuncOp, constants: Sequence[Array]) -> dict[str, bytes]:
    pairs = zip(marked(function, CONSTANT), constants, strict=True)
    return {f"constants/arg{x.index}.bin": np.asarray(array).tobytes() for x, array in pairs}


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files. Only what an earlier export wrote, and nobody changed, is replaced."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: this is not a folder; choose another with -o")
    try:
        ours = _unchanged_files(folder)
        for name, content in files.items():
            path = folder / name
            if os.path.lexists(path) and name not in ours and not _holds(path, _digest(content)):
                raise InputError(
                    f"{path}: export would overwrite this file, which it did not write or which "
                    "was changed since; move it away, or choose another folder with -o"
                )
        for name in ours.keys() - files.keys():
            (folder / name).unlink()
    except (OSError, ValueError) as error:
        raise InputError(f"{folder}: cannot export into it: {cause(error)}") from None
    new = [f"{_digest(content)}  {name}\n" for name, content in files.items()]
    old = [f"{digest}  {name}\n" for name, digest in ours.items()]
    write_output(folder / MANIFEST, "".join(old + new))  # Either may be left after an interrupt.
    for name, content in files.items():
        write_output(folder / name, content)
    write_output(folder / MANIFEST, "".join(new))


def _unchanged_files(folder: Path) -> dict[str, str]:
    """Return the digest of each file that is still as an earlier export wrote it."""
    manifest = folder / MANIFEST
    lines = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    entries = (line.partition("  ") for line in lines)
    return {
        name: digest
        for digest, _, name in entries
        if _stays_inside(Path(name)) and _holds(folder / name, digest)
    }


def _stays_inside(name: Path) -> bool:
    return not name.anchor and ".." not in name.parts


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) == digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
