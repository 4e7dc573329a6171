"""Reading the text files that users type, and writing files whole or not at all."""

import csv
import hashlib
import io
import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Context, Decimal
from pathlib import Path

from autosched.errors import InputError

_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
"""Tried in this order. Excel writes the second, and the last takes any bytes."""
_BLOCK_BYTES = 1 << 20
_DRAFT = re.compile(r"\.(.+)\.\d+\.tmp")
_FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")

# It warns that it cannot decode an empty file, which each reader reports in its own words.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_bytes(path: Path, limit: int) -> bytes:
    """Read in blocks, since `read(limit)` would reserve the whole limit for the smallest file."""
    data = io.BytesIO()
    with _reading(path) as file:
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
            with _reading(path) as file:
                return file.read(count)
    return b""


def file_digest(path: Path) -> str:
    with _reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@contextmanager
def _reading(path: Path) -> Iterator[io.BufferedReader]:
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
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """A spreadsheet must not run the user's text as a formula, so such a cell is quoted."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def cause(error: Exception) -> str:
    """Return why a file operation failed, without the path that the caller names already."""
    return (isinstance(error, OSError) and error.strerror) or str(error)


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TiB"


def format_count(count: int, is_exact: bool = True) -> str:
    """The size of a space may be too large even for a float.

    >>> format_count(12345), format_count(12345, is_exact=False)
    ('12,345', 'about 12,000')
    """
    if is_exact:
        return f"{count:,}" if count < 10**15 else f"{Decimal(count):.2e}"
    rounded = Context(prec=2).create_decimal(count)
    return f"about {int(rounded):,}" if count < 10**12 else f"about {rounded:.1e}"


def printable(text: str) -> str:
    """Return a user's name with no character that would control a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def plural(count: int, noun: str) -> str:
    """
    >>> plural(1, "trial"), plural(2048, "trial")
    ('1 trial', '2,048 trials')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_time(seconds: float) -> str:
    if seconds >= 99.95:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
