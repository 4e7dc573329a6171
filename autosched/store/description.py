"""The schema of `schedule.json`, which describes a schedule to other tools."""

from typing import Literal

from pydantic import BaseModel, Field

from autosched.store.schema import StoredFile
from autosched.store.trial import Parameters

DESCRIPTION = "schedule.json"


class ClassFactors(BaseModel):
    """How one class is cut. The product of its factors is its padded extent."""

    kind: str
    extent: int
    levels: dict[str, int]
    host: int
    kernel: int
    tile: int | None


class InputSharing(BaseModel):
    operand: int | None = None
    name: str
    level: int


class ComputeDescription(BaseModel):
    units: dict[str, int]
    classes: dict[str, ClassFactors]
    loop_order: list[str]
    sharing: list[InputSharing]
    combine: str | None
    locked: bool = False
    """Whether the leaves that would combine their partials share one, and update it under locks."""
    unroll: dict[str, int] = {}
    decisions: Parameters = {}
    """Those of its kernel that have no key of their own."""
    fused: list[str] = []
    same_as: str | None = None
    label: str | None = None


class Description(StoredFile):
    """The content of `schedule.json`. `docs/runs.md` explains each key."""

    format: Literal[1]
    computes: dict[str, ComputeDescription]
    on_host: list[str] = Field(default_factory=list)
