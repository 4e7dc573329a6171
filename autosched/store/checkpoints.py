"""The results of slow phases, kept on disk until a run's own files make them needless."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal

from autosched.digests import file_digest, text_digest
from autosched.errors import InputError
from autosched.files import read_bytes
from autosched.store.schema import MAX_BYTES

CHECKPOINTS = ".checkpoints"

Phase = Literal["export", "program", "reference", "cut"]

_DIGESTS = "digests.json"


@dataclass(frozen=True)
class Checkpoints:
    """Each is a folder, which is named by its phase and by a key for all that it depends on.

    One that is missing or damaged only costs the time to make it again.
    """

    folder: Path | None = None
    is_read_only: bool = False

    @staticmethod
    def within(folder: Path, is_read_only: bool = False) -> "Checkpoints":
        return Checkpoints(folder.resolve() / CHECKPOINTS, is_read_only)

    def find(self, phase: Phase, key: str) -> Path | None:
        """Return the folder of a checkpoint whose files are as they were written."""
        if self.folder is not None:
            path = self.folder / _name_of(phase, key)
            with suppress(InputError):
                if read_bytes(path / _DIGESTS, MAX_BYTES) == _digests_of(path):
                    return path
        return None

    def keep(self, phase: Phase, key: str, write: Callable[[Path], object]) -> Path | None:
        """Have `write` fill a new folder, and return it. Return None if it cannot be kept."""
        if self.folder is None or self.is_read_only:
            return None
        path = self.folder / _name_of(phase, key)
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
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

    def files_of(self, phase: Phase, key: str) -> list[Path]:
        return self._matching(f"{_name_of(phase, key)}/*")

    def clear(self, but: Phase | None = None) -> None:
        """Remove the checkpoints, and what a killed process has left of any."""
        self._remove([x for x in self._matching("*") if x.name.partition("-")[0] != but])

    def _matching(self, pattern: str) -> list[Path]:
        return list(self.folder.glob(pattern)) if self.folder else []

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)
        if self.folder is not None:
            with suppress(OSError):  # It holds others.
                self.folder.rmdir()


NO_CHECKPOINTS = Checkpoints()


@cache
def release() -> str | None:
    """Return the version of autosched that is installed."""
    return next((installed.version for installed in distributions(name="autosched")), None)


def _name_of(phase: Phase, key: str) -> str:
    return f"{phase}-{text_digest(f'{release()} {key}')[:24]}"


def _digests_of(folder: Path) -> bytes:
    files = (x for x in sorted(folder.rglob("*")) if x.is_file() and x != folder / _DIGESTS)
    return json.dumps({x.relative_to(folder).as_posix(): file_digest(x) for x in files}).encode()
