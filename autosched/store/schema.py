"""The base of the schemas of stored JSON files."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationError

from autosched.errors import InputError
from autosched.files import read_bytes, write_file

FORMAT = 1
MAX_BYTES = 1 << 30

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
Joules = Seconds


class StoredFile(BaseModel):
    """A JSON file. Only the keys that were set are written, so older files keep their shape."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raise InputError if the file is missing, damaged, or from a later version."""
        try:
            return cls.model_validate(json.loads(read_bytes(path, MAX_BYTES)))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            if place == "format" and isinstance(first["input"], int) and first["input"] > FORMAT:
                raise LaterVersion(f"{path}: a later version of autosched wrote it") from None
            where = f"{place}: " if place else ""
            raise InputError(f"{path}: the file is damaged ({where}{first['msg']})") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: the file is damaged (Invalid JSON: {error})") from None

    @classmethod
    def read_if_sound(cls, path: Path) -> Self | None:
        """Return None for a missing or damaged file, which the caller can make again."""
        try:
            return cls.read(path)
        except LaterVersion:
            raise
        except InputError:
            return None

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def write(self, path: Path) -> None:
        write_file(path, json.dumps(self.as_data(), indent=2) + "\n")


class LaterVersion(InputError):
    """A file has a format that this version of autosched does not know."""
