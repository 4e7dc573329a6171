"""Passing the journal of a running cell from a cluster's worker to the sweep, as it grows."""

from pathlib import Path
from typing import NamedTuple

from autosched.files import write_file


class Piece(NamedTuple):
    """Whole records, which replace all that a journal holds from `offset` on."""

    offset: int
    content: bytes


class JournalTail:
    """It follows a journal, of which the receiver has what is there at the start."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamp, self._sent = path, (0, 0, 0), b""
        self.news()

    def news(self) -> Piece | None:
        """Return what has changed since the last call. A journal may also be replaced whole."""
        try:
            status = self._path.stat()
            if (stamp := (status.st_ino, status.st_size, status.st_mtime_ns)) == self._stamp:
                return None
            content = self._path.read_bytes()
        except OSError:  # The run has not begun.
            return None
        whole = content[: content.rfind(b"\n") + 1]
        offset = len(self._sent) if whole.startswith(self._sent) else 0
        self._stamp, self._sent = stamp, whole
        return Piece(offset, whole[offset:]) if whole[offset:] else None


def write_piece(path: Path, piece: Piece) -> None:
    """Add a piece to the receiver's journal. One that does not follow on from it is dropped."""
    if not piece.offset:
        write_file(path, piece.content)
    elif path.is_file() and path.stat().st_size >= piece.offset:
        with path.open("r+b") as file:
            file.truncate(piece.offset)
            file.seek(piece.offset)
            file.write(piece.content)
