"""The schema of a run's identity, which its journal holds."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from autosched.store.schema import FORMAT
from autosched.store.trial import ObjectiveName


class Origin(BaseModel):
    """Where a run's program came from. `driver.inputs` builds and compares origins."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    workload: str
    """The fingerprint of the program that the front end built when the run began."""
    files: str | None = None
    """The digest of the user's files. An einsum or a Python function has none."""
    other_files: dict[str, str] = {}
    """The digests of the files that a `torch` function has read, relative to its folder."""
    reader_version: int = 1
    """The latest version of the front ends whose reading the program is known to agree with."""
    program: str | None = None
    """The digest of the run's `program.mlir`."""
    notes: dict[str, Any] | None = None
    """What the file says besides the computation."""
    is_handwritten: bool = False
    """Whether the user wrote computes in it."""

    def origin(self) -> "Origin":
        """Return these fields alone."""
        return Origin(**self.model_dump(include=set(Origin.model_fields)))


class Identity(Origin):
    """What a run's trials are trials of. `driver.identity` builds and compares identities."""

    format: int = FORMAT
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
