"""The schemas of a sweep's own files: `sweep.json`, and each cell's stamp."""

from typing import Any, Literal

from pydantic import BaseModel

from autosched.store.schema import StoredFile

MANIFEST = "sweep.json"
STAMP = ".cell.json"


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
