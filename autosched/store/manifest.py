"""The schemas of a sweep's own files: `sweep.json`, `summary.csv`, and each cell's stamp."""

from typing import Any, Literal

from pydantic import BaseModel

from autosched.store.result import PHASES
from autosched.store.schema import StoredFile

MANIFEST = "sweep.json"
STAMP = ".cell.json"
TABLE = "summary.csv"
TIME_COLUMNS = ("wall_s", "device_s", "command_s")
PHASE_COLUMNS = tuple(f"{phase}_s" for phase in (*PHASES, "setup"))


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


def table_columns(keys: list[str], levels: list[str]) -> list[str]:
    """Return the header of `summary.csv`."""
    columns = ["cell", *keys, "state", "objective", *TIME_COLUMNS]
    columns += [f"baseline_{time}" for time in TIME_COLUMNS]
    columns += ["numpy_s", *PHASE_COLUMNS, "occupancy"]
    columns += [f"units.{level}" for level in levels]
    columns += ["verified", "extrapolated", "trials", "machine", "problem"]
    return list(dict.fromkeys(columns))
