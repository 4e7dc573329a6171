"""One candidate, measured."""

from dataclasses import dataclass, field
from typing import Any, Literal

Parameters = dict[str, int | str | bool]


@dataclass(frozen=True)
class Measurement:
    state: Literal["complete", "mismatch", "timeout", "failed"]
    """Only a complete candidate was verified and has a time."""
    wall_s: float | None = None
    setup_s: float | None = None
    occupancy: float | None = None
    bytes_moved: int | None = None
    problem: str | None = None
    """Why it failed, or which limit of the target a user's own schedule breaks."""

    def summary(self) -> dict[str, Any]:
        """As `result.json` gives it."""
        return {
            "wall_s": self.wall_s,
            "device_s": None,
            "setup_s": self.setup_s,
            "occupancy": self.occupancy,
            "bytes_moved": self.bytes_moved,
            "verified": self.state == "complete",
        }


@dataclass(frozen=True)
class Candidate:
    parameters: Parameters
    script: str
    """Its schedule as a transform script."""
    steps: str
    """Its schedule on one line."""
    description: dict[str, Any] = field(default_factory=dict[str, Any])
    """As `schedule.json` gives it."""
    is_baseline: bool = False


@dataclass(frozen=True)
class Trial:
    number: int
    candidate: Candidate
    measurement: Measurement


def best_of(trials: list[Trial]) -> Trial | None:
    complete = [trial for trial in trials if trial.measurement.state == "complete"]
    return min(complete, key=lambda trial: trial.measurement.wall_s or 0, default=None)
