"""The schemas of a sweep's own files: `sweep.json`, and each cell's stamp."""

import json
import re
from collections.abc import Mapping
from math import inf
from typing import Any, Literal

import yaml
from pydantic import BaseModel

from autosched.store.schema import StoredFile

MANIFEST = "sweep.json"
STAMP = ".cell.json"


def as_text(value: Any) -> str:
    """Return a swept key's value: a scalar as it was typed, and anything else as a line of YAML."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_item(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_item, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _item(value: Any) -> str:
    if isinstance(value, str) and not re.fullmatch(r"[\w./+-]+", value):
        return yaml.safe_dump(value, default_style='"', width=inf, allow_unicode=True).strip()
    return as_text(value)


class ManifestEntry(BaseModel):
    name: str
    keys: dict[str, Any]
    state: str = "pending"
    problem: str | None = None


class Manifest(StoredFile):
    """The content of `sweep.json`."""

    format: Literal[1]
    keys: list[str]
    cells: list[ManifestEntry]


class Sampling(BaseModel):
    """A run may change these when it resumes, but a cell would then be another experiment."""

    seed: int
    sampler: str


class Goal(BaseModel):
    """What a cell can be extended to."""

    trials: int
    others: tuple[float | None, bool, str]
    """The timeout, whether to verify, and a digest of the schedules to compare with."""


class Stamp(StoredFile):
    """What a sweep knows of a cell beyond the identity of its run."""

    identity: Sampling
    done: Goal | None
    winner: str | None = None
    """A digest of the winner's files, as the cell left them. Earlier versions wrote none."""
