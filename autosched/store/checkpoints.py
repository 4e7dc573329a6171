"""The results of slow phases, kept on disk until a run's own files make them needless."""

import json
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Literal, get_args

from autosched.digests import file_digest, text_digest
from autosched.errors import InputError
from autosched.files import draft_of, read_bytes
from autosched.store.schema import MAX_BYTES

CHECKPOINTS = ".autosched-checkpoints"

Phase = Literal[
    "call", "export", "arrays", "source", "program", "reference", "cut", "spaces", "finals"
]
"""A `call` is the export of a user's function. It outlasts only a command that is cut off.
After an error, the user may change anything that the function depends on."""
PROGRAM_PHASES: tuple[Phase, ...] = ("call", "export", "arrays", "source", "program")
"""Those that lead to the offloaded program."""
Write = Callable[[Path], object]

_SLOW_SECONDS = 1

_DIGESTS = "digests.json"
_NAME = re.compile(r"\.?([a-z]+)-[0-9a-f]{24}(?:\.\d+\.tmp)?")
"""That of a checkpoint, or of its draft."""


@dataclass
class Checkpoints:
    """Each is a folder, which is named by its phase and by a key for all that it depends on.

    One that is missing or damaged only costs the time to make it again.
    """

    folder: Path | None = None
    is_read_only: bool = False
    _waiting: dict[tuple[Phase, str], Write] = field(default_factory=dict[tuple[Phase, str], Write])

    @staticmethod
    @contextmanager
    def for_command(folder: Path, is_read_only: bool = False) -> Iterator["Checkpoints"]:
        """Give those within a folder, whose lock the caller holds. An error removes each `call`."""
        checkpoints = Checkpoints.within(folder, is_read_only)
        try:
            yield checkpoints
        except Exception:
            checkpoints.clear(["call"])
            raise

    @staticmethod
    def within(folder: Path, is_read_only: bool = False) -> "Checkpoints":
        return Checkpoints(folder.resolve() / CHECKPOINTS, is_read_only)

    def find(self, phase: Phase, key: str) -> Path | None:
        """Return the folder of a checkpoint whose files are as they were written."""
        if self.folder is not None:
            path = self.folder / _name_of(phase, key)
            with suppress(InputError, OSError):
                if read_bytes(path / _DIGESTS, MAX_BYTES) == _digests_of(path):
                    return path
        return None

    def keep(self, phase: Phase, key: str, write: Write) -> Path | None:
        """Have `write` fill a new folder, and return it. Return None if it cannot be kept."""
        if self.folder is None or self.is_read_only:
            return None
        path = self.folder / _name_of(phase, key)
        draft = draft_of(path)
        try:
            shutil.rmtree(draft, ignore_errors=True)  # A killed process had the same number.
            draft.mkdir(parents=True)
            write(draft)
            (draft / _DIGESTS).write_bytes(_digests_of(draft))
            shutil.rmtree(path, ignore_errors=True)
            return draft.rename(path)
        except OSError:
            return None
        finally:
            self._remove([draft])

    def keep_once_allowed(self, phase: Phase, key: str, write: Write) -> None:
        if self.is_read_only:
            self._waiting[phase, key] = write
        else:
            self.keep(phase, key, write)

    def allow_writing(self) -> None:
        """The folder has turned out to hold the very run that is asked for."""
        self.is_read_only = False
        while self._waiting:
            name, write = self._waiting.popitem()
            self.keep(*name, write)

    def clear(self, phases: Collection[Phase] = get_args(Phase)) -> None:
        """Remove the checkpoints of these phases, and what a killed process has left of any."""
        paths = self.folder.glob("*") if self.folder else ()
        named = [(path, _NAME.fullmatch(path.name)) for path in paths]
        self._remove([path for path, name in named if name and name[1] in phases])

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)
        if paths and self.folder is not None:
            with suppress(OSError):  # It holds others.
                self.folder.rmdir()


NO_CHECKPOINTS = Checkpoints()


def digest_of_checkpoint(folder: Path) -> str:
    return file_digest(folder / _DIGESTS)


def is_slow_since(start: float) -> bool:
    """Whether a step that began at this `perf_counter` has taken long enough to be kept."""
    return perf_counter() - start > _SLOW_SECONDS


def _name_of(phase: Phase, key: str) -> str:
    return f"{phase}-{text_digest(f'{_code_digest()} {key}')[:24]}"


@cache
def _code_digest() -> str:
    """Any change to autosched may change what a phase gives, or how that is stored."""
    return text_digest(" ".join(map(file_digest, sorted(Path(__file__).parents[1].rglob("*.py")))))


def _digests_of(folder: Path) -> bytes:
    files = (x for x in sorted(folder.rglob("*")) if x.is_file() and x != folder / _DIGESTS)
    return json.dumps({x.relative_to(folder).as_posix(): file_digest(x) for x in files}).encode()
