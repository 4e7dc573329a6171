"""A trial is one candidate, measured. These classes are the schema of its record in a journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

Parameters = dict[str, int | str | bool]
ObjectiveName = Literal["wall", "device", "both", "command"]

TIMES: dict[ObjectiveName, tuple[str, ...]] = {
    "wall": ("wall_s",),
    "device": ("device_s",),
    "both": ("wall_s", "device_s"),
    "command": ("command_s",),
}
"""The fields of a measurement that each objective makes small."""


@dataclass(frozen=True)
class Measurement:
    state: Literal["complete", "mismatch", "timeout", "failed", "unfit"]
    """Only a complete candidate can win. An unfit one was complete until the target changed."""
    wall_s: float | None = None
    device_s: float | None = None
    command_s: float | None = None
    setup_s: float | None = None
    occupancy: float | None = None
    bytes_moved: int | None = None
    device: dict[str, Any] | None = None
    """The parts of `device_s`, and the constants under it that were never measured."""
    interval_s: tuple[float, float] | None = None
    """The confidence interval of `wall_s`, once it was timed again beside its rivals."""
    drift: float = 1
    """How much slower than at first the computer ran. `wall_s` is divided by it already."""
    problem: str | None = None
    """Why it failed, or which limit of the target a user's own schedule breaks."""
    weak_checks: tuple[str, ...] = ()
    """The faults that its verification in the finals might have missed."""

    @property
    def is_verified(self) -> bool:
        """Whatever is executed is checked."""
        return self.wall_s is not None

    def times(self, objective: ObjectiveName) -> tuple[float, ...] | None:
        times = tuple(getattr(self, name) for name in TIMES[objective])
        return times if self.state == "complete" and None not in times else None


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
    task: str = ""
    """Its task's name, where the program is cut into tasks."""
    values: tuple[float, ...] | None = None
    """What the study is told: the whole program's times, with the other tasks at their best."""


@dataclass(frozen=True)
class Optimum:
    """What the exact search has found in one space."""

    points: list[Parameters]
    """The best few, fastest first."""
    on_device: Parameters
    """The best with every compute on the device that can be."""
    floor: float
    """No point has a lower estimate."""
    is_proved: bool
    """Whether the first point reaches the floor."""


def ranked(trials: Iterable[Trial], objective: ObjectiveName) -> list[Trial]:
    """Return the trials that have times, best first. Two times count by their product."""
    timed = [(times, t) for t in trials if (times := t.measurement.times(objective))]
    return [trial for _, trial in sorted(timed, key=lambda pair: prod(pair[0]))]


def count_trials(trials: Sequence[Trial]) -> dict[str, int]:
    """Count the trials as `result.json` does."""
    measured = sum(trial.measurement.state == "complete" for trial in trials)
    return {"measured": measured, "failed": len(trials) - measured}


def wall_and_device(trial: Trial) -> tuple[float, ...] | None:
    """Return both times of a complete trial that has them, whatever it was tuned for."""
    return trial.measurement.times("both")


def pareto_front(trials: Iterable[Trial]) -> list[Trial]:
    """Return the trials that no other beats in both times, by rising wall time."""
    timed = [(times, t) for t in trials if (times := wall_and_device(t))]
    front: list[tuple[float, Trial]] = []
    for (_, device), trial in sorted(timed, key=lambda pair: pair[0]):
        if not front or device < front[-1][0]:
            front.append((device, trial))
    return [trial for _, trial in front]
