"""Reading the text files that users type, and writing files whole or not at all."""

import io
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autosched.errors import InputError, cause
from autosched.formatting import format_bytes

_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
"""Tried in this order. Excel writes the second, and the last takes any bytes."""
_BLOCK_BYTES = 1 << 20
_DRAFT = re.compile(r"\.(.+)\.\d+\.tmp")


def read_bytes(path: Path, limit: int) -> bytes:
    """Read in blocks, since `read(limit)` would reserve the whole limit for the smallest file."""
    data = io.BytesIO()
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size  # That of a pipe is 0.
        while max(size, data.tell()) <= limit and (block := file.read(_BLOCK_BYTES)):
            data.write(block)
    if max(size, data.tell()) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {format_bytes(limit)}")
    return data.getvalue()


def first_bytes(path: Path, count: int) -> bytes:
    """Return the start of a file, or nothing if it is no plain file that can be read."""
    with suppress(InputError):
        if os.path.isfile(path):
            with reading(path) as file:
                return file.read(count)
    return b""


@contextmanager
def reading(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file. If that or reading it fails, the input is wrong."""
    try:
        with path.open("rb") as file:
            yield file
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read it: {cause(error)}") from None


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file, with plain line ends. A byte order mark names its encoding."""
    from bs4 import UnicodeDammit  # `autosched --help` does not need it.

    text = UnicodeDammit(read_bytes(path, limit), user_encodings=_ENCODINGS).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def write_file(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, so that an interrupted write loses nothing."""
    data = content.encode() if isinstance(content, str) else content
    is_stream = path.parent in (Path("/dev"), Path("/dev/fd"))
    if path.exists() and (is_stream or not path.is_file()):  # It cannot be replaced.
        with path.open("ab") as file:
            file.write(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path)
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """Return where this process writes what is to replace a file or a folder."""
    return path.with_name(f".{path.name}.{os.getpid()}.tmp")


def remove_drafts(folder: Path, names: Collection[str] | None = None) -> None:
    """Remove what a killed `write_file` left of these files, or of any. No one may be writing."""
    for path in folder.glob(".*.tmp"):
        if (draft := _DRAFT.fullmatch(path.name)) and (names is None or draft[1] in names):
            path.unlink(missing_ok=True)


def write_output(path: Path, content: str | bytes) -> None:
    """Write a file that the user named. If that fails, the input is wrong."""
    try:
        write_file(path, content)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {cause(error)}") from None


def relative_path(path: Path, start: Path) -> str:
    """Return the way from the folder `start` to `path`. A file that is a link keeps its name."""
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if path.anchor != start.resolve().anchor:  # No way leads from one drive to another.
        return str(path)
    return Path(os.path.relpath(path, start.resolve())).as_posix()
