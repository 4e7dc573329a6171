"""The checkpoints that hold one value."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from autosched.errors import InputError
from autosched.files import read_bytes
from autosched.store.checkpoints import Checkpoints, Phase, is_slow_since
from autosched.store.schema import MAX_BYTES

T = TypeVar("T")

_FILE = "content"


@dataclass(frozen=True)
class KeptBytes:
    checkpoints: Checkpoints
    phase: Phase
    key: str

    def find(self) -> bytes | None:
        if folder := self.checkpoints.find(self.phase, self.key):
            with suppress(InputError):  # Another cell of a sweep is replacing it.
                return read_bytes(folder / _FILE, MAX_BYTES)
        return None

    def keep(self, content: bytes) -> None:
        def write(folder: Path) -> None:
            (folder / _FILE).write_bytes(content)

        self.checkpoints.keep_once_allowed(self.phase, self.key, write)


@dataclass(frozen=True)
class Kept(Generic[T]):
    """It is stored as JSON."""

    kind: type[T]
    place: KeptBytes

    def find(self) -> T | None:
        content = self.place.find()
        return TypeAdapter(self.kind).validate_python(json.loads(content)) if content else None

    def keep(self, value: T) -> None:
        data: Any = TypeAdapter(self.kind).dump_python(value)
        self.place.keep(json.dumps(data).encode())

    def keeping(self, work: Callable[[], T], is_final: Callable[[T], bool]) -> T:
        """Do some work. Keep its result if that was slow, and another try would give the same."""
        start, value = perf_counter(), work()
        if is_slow_since(start) and is_final(value):
            self.keep(value)
        return value


@dataclass(frozen=True)
class KeptFinals:
    """The steps of choosing a run's winner. `key` stands for all that they depend on."""

    checkpoints: Checkpoints
    key: str

    def step(self, kind: type[T], *names: object) -> Kept[T]:
        key = " ".join(map(str, (self.key, *names)))
        return Kept(kind, KeptBytes(self.checkpoints, "finals", key))
