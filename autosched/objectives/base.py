"""The protocol of objectives. An objective is what a search minimizes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from xdsl.dialects import func

from autosched.machines.family import Machine
from autosched.reference.oracle import Oracle
from autosched.schedule.schedule import Schedule
from autosched.space.host_plan import AnyPlan
from autosched.store.trial import MEASURES, Measure, Measurement, ObjectiveName


class ObjectiveError(Exception):
    """The user's own objective gave no time. That is no bug of ours."""


class Estimate(NamedTuple):
    """What is known of a candidate before any IR is built."""

    times: tuple[float, ...]
    """A value for each of the objective's measures."""
    features: Mapping[str, float]
    """The counts behind those times, from which a surrogate learns the estimate's error."""


@dataclass(frozen=True)
class LoweredCandidate:
    """A candidate that is rewritten and lowered, with the limits on measuring it."""

    source: func.FuncOp
    schedule: Schedule
    lowered: func.FuncOp
    description: Mapping[str, Any]
    oracle: Callable[[], Oracle]
    """Returns the inputs and the expected outputs, which are computed on first use."""
    constants: Sequence[Path] = ()
    """The files that hold the program's constants."""
    to_beat: float | None = None
    """The best of the timed measure so far. With None, the finals will execute and check it."""
    deadline: float = inf
    memory: int | None = None


@dataclass(frozen=True)
class Objective(ABC):
    """An objective measures a lowered candidate, and estimates one from its plans."""

    machine: Machine

    name: ClassVar[ObjectiveName]
    noise: ClassVar[float]
    """The relative error of one measurement."""
    is_exact: ClassVar[bool] = False
    """Whether its estimate is the device model's price, whose optimum branch and bound can find."""
    simulates: ClassVar[bool] = False
    """Whether the backend's counts replace the model's, where data decides the work."""
    executes: ClassVar[bool] = False
    """Whether each trial runs on this computer, and so is verified and must fit its memory."""
    timed: ClassVar[Measure | None] = None
    """The measure that this computer's clock gives, which is noisy and drifts with its load."""
    is_additive: ClassVar[bool] = False
    """Whether a program's time is the sum of its tasks' times, so that it can be cut."""
    needs_model: ClassVar[bool] = False
    """Whether the device model's constants decide the winner."""
    is_external: ClassVar[bool] = False
    """Whether the user's own code measures, whose time and resources we cannot foresee."""

    @property
    def measures(self) -> tuple[Measure, ...]:
        """The fields of a measurement that this objective minimizes."""
        return MEASURES[self.name]

    @property
    def has_front(self) -> bool:
        """Whether it minimizes two measures, so that its result is a Pareto front."""
        return len(self.measures) > 1

    @property
    def runs_in_caller(self) -> bool:
        """Whether `measure` needs the state of the calling process, and cannot use a worker."""
        return False

    @property
    def command(self) -> list[str] | None:
        """The words that identify the program that measures, if there is one."""
        return None

    @property
    def version(self) -> str | None:
        """A digest of the program that measures, if there is one."""
        return None

    def may_cut(self, function: func.FuncOp) -> bool:
        """Return whether a program may be tuned task by task."""
        return self.is_additive

    def for_tasks(self) -> "Objective":
        """Return the objective for the tasks of a cut program, which run on generated inputs."""
        return self

    @abstractmethod
    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        """Add this objective's times to `priced`, which holds the occupancy and modelled time."""

    @abstractmethod
    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        """Estimate a whole candidate from the plans of its computes, in program order."""
