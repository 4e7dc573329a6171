"""A trial is one candidate, measured. These classes are the schema of its record in a journal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field

T = TypeVar("T")
Cut = list[list[list[str]]]
"""For each task its equal pieces, and for each of those the names of its computes."""
Parameters = dict[str, int | str | bool]
ObjectiveName = Literal["simulated", "wall", "device", "energy", "both", "command"]

Measure = Literal["wall_s", "device_s", "energy_j", "command_s"]
"""A field of a measurement that an objective can minimize."""

MEASURES: dict[ObjectiveName, tuple[Measure, ...]] = {
    "simulated": ("device_s",),
    "wall": ("wall_s",),
    "device": ("device_s",),
    "energy": ("energy_j",),
    "both": ("wall_s", "device_s"),
    "command": ("command_s",),
}
"""What each objective minimizes. A stored run names only its objective."""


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
    was_checked: bool = False
    """Whether it ran and gave the right result, though no wall time was taken."""
    is_counted: bool = False
    """Whether `device_s` rests on the backend's counts, since data decides some of its work."""
    energy_j: float | None = None
    energy: dict[str, float] | None = None
    """The parts of `energy_j`."""

    @property
    def is_verified(self) -> bool:
        """Whatever is executed is checked."""
        return self.was_checked or self.wall_s is not None

    def value(self, measure: Measure | None) -> float | None:
        return measure and getattr(self, measure)

    def values(self, measures: Sequence[Measure]) -> tuple[float, ...] | None:
        """Return these measures, if it is complete and has them all."""
        values = tuple(getattr(self, measure) for measure in measures)
        return values if self.state == "complete" and None not in values else None

    def with_price(self, priced: "Measurement") -> Self:
        """Return it with another's state and modelled figures. What was measured stays."""
        modelled = (
            "state",
            "problem",
            "device_s",
            "device",
            "energy_j",
            "energy",
            "is_counted",
            "occupancy",
        )
        return replace(self, **{name: getattr(priced, name) for name in modelled})

    def with_execution(self, executed: "Measurement") -> Self:
        """Return it with what another execution on this computer has given."""
        measured = ("wall_s", "interval_s", "drift", "setup_s", "bytes_moved", "weak_checks")
        return replace(self, **{name: getattr(executed, name) for name in measured})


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
    lower_bound: Annotated[float, Field(alias="floor")]
    """No point has a lower estimate."""
    is_proved: bool
    """Whether the first point reaches that lower bound."""
    within: dict[int, Parameters] = field(default_factory=dict[int, Parameters])
    """For energy: the best point on at most so many groups, if the call powers them all."""


def ranked(trials: Iterable[Trial], measures: Sequence[Measure]) -> list[Trial]:
    """Return the trials that have these measures, best first. Two count by their product."""
    measured = [(values, t) for t in trials if (values := t.measurement.values(measures))]
    return [trial for _, trial in sorted(measured, key=lambda pair: prod(pair[0]))]


def count_trials(trials: Sequence[Trial]) -> dict[str, int]:
    """Count the trials as `result.json` does."""
    measured = sum(trial.measurement.state == "complete" for trial in trials)
    return {"measured": measured, "failed": len(trials) - measured}


def task_measure(measures: Sequence[Measure]) -> Measure:
    """Return the time that the tasks' rows of `result.json` give."""
    return "device_s" if measures[0] == "energy_j" else measures[0]


def plotted_pair(measures: tuple[Measure, ...]) -> tuple[Measure, ...]:
    """Return the two measures that a run's reports correlate."""
    if measures == MEASURES["energy"]:
        return "device_s", "energy_j"
    return measures if len(measures) == 2 else MEASURES["both"]


def pareto_front(trials: Iterable[Trial], measures: Sequence[Measure]) -> list[Trial]:
    """Return the trials that no other beats in both of two measures, by the first one rising."""
    return undominated((x, t) for t in trials if (x := t.measurement.values(measures)))


def undominated(pairs: Iterable[tuple[Sequence[float], T]]) -> list[T]:
    """Return the items whose two costs no other's beat, by the first one rising."""
    front: list[tuple[float, T]] = []
    for (_, second), item in sorted(pairs, key=lambda pair: tuple(pair[0])):
        if not front or second < front[-1][0]:
            front.append((second, item))
    return [item for _, item in front]
