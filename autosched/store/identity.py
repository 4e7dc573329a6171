"""The schema of a run's identity, which its journal holds."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from autosched.store.schema import FORMAT
from autosched.store.trial import ObjectiveName


class Identity(BaseModel):
    """What a run's trials are trials of. `driver.identity` builds and compares identities."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    format: int = FORMAT
    workload: str
    """The workload's fingerprint."""
    target: str
    """The target's levels, as JSON."""
    space: str
    """The space's settings, as JSON."""
    objective: ObjectiveName
    command: str | None = None
    """The words of the objective's command, as JSON."""
    device_model: str | None = Field(default=None, alias="device model")
    """The target's cost constants and the operands' width, as JSON."""
    model_version: int = 1
    presets: list[dict[str, dict[str, Any]]] = []
    """The built-in targets and spaces of each release that the run was made or resumed with."""
