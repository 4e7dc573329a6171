"""The schema of `result.json`."""

from typing import Any, Literal, Self, cast

from pydantic import BaseModel, model_validator

from autosched.store.result_types import (
    LayerRow,
    LimitedBy,
    MemoryUse,
    ParetoPoint,
    SummaryDict,
    Why,
)
from autosched.store.schema import Joules, Seconds, StoredFile
from autosched.store.trial import Measurement, ObjectiveName
from autosched.targets.constants import is_of_energy

RESULT = "result.json"
RELOAD = "reload"
"""The name of the row of `layers` that holds all changes of binary."""
PHASES = ("scatter", "kernel", "gather", "host")


class ScheduleRow(BaseModel):
    """The figures of one schedule."""

    trial: int | None = None
    wall_s: Seconds = None
    wall_interval_s: tuple[float, float] | None = None
    device_s: Seconds = None
    device_breakdown: dict[str, Seconds] | None = None
    energy_j: Joules = None
    energy_breakdown: dict[str, Joules] | None = None
    extrapolated: bool = False
    extrapolated_from: list[str] = []
    command_s: Seconds = None
    setup_s: Seconds = None
    occupancy: float | None = None
    bytes_moved: int | None = None
    verified: bool = False
    unverified_reason: str | None = None
    problem: str | None = None
    tied_with_best: bool = False
    beats_best: bool = False
    on_host: list[str] = []
    limited_by: LimitedBy | None = None

    @property
    def is_time_extrapolated(self) -> bool:
        """Under the objective `energy`, a row may be extrapolated for its powers alone."""
        return not all(map(is_of_energy, self.extrapolated_from))

    @classmethod
    def of(cls, measured: Measurement, trial: int | None, unverified_reason: str | None) -> Self:
        breakdown = dict(measured.device or {})
        extrapolated = breakdown.pop("extrapolated", [])
        return cls(
            trial=trial,
            wall_s=measured.wall_s,
            wall_interval_s=measured.interval_s,
            device_s=measured.device_s,
            device_breakdown=breakdown or None,
            energy_j=measured.energy_j,
            energy_breakdown={**measured.energy} if measured.energy else None,
            extrapolated=bool(extrapolated),
            extrapolated_from=extrapolated,
            command_s=measured.command_s,
            setup_s=measured.setup_s,
            occupancy=measured.occupancy,
            bytes_moved=measured.bytes_moved,
            verified=measured.is_verified,
            unverified_reason=None if measured.is_verified else unverified_reason,
            problem=measured.problem,
        )


class TaskRow(BaseModel):
    """A task's times are those of one instance by itself. Its share counts all instances."""

    name: str
    label: str | None = None
    """Its first node and its op types, if it comes from a model that has nodes."""
    computes: list[list[str]] = []
    count: int
    space_size: int | None = None
    trials: int
    baseline_s: Seconds
    best_s: Seconds
    """Under its schedule in the winner."""
    best_j: Joules = None
    """Its energy under that schedule, in a call that has no other task."""
    fastest_s: Seconds = None
    """Under its own fastest schedule, whose code may be too large beside the others'."""
    share: float | None
    gain: float | None
    optimal: bool = False
    host_only_s: Seconds = None
    """With every op on the host. It is given for the tasks that use the device."""
    too_short: bool = False
    """Whether the device was not searched, since the host is done before a launch would be."""


class Summary(StoredFile):
    """The content of `result.json`. `docs/runs.md` explains each key."""

    format: Literal[1]
    objective: ObjectiveName
    space_size: int | None = None
    space_is_counted: bool = True
    optimal: bool = False
    floor_s: Seconds = None
    floor_j: Joules = None
    bound_s: Seconds = None
    device_bound_s: Seconds = None
    why: Why | None = None
    trials: dict[str, int]
    best: ScheduleRow | None = None
    baseline: ScheduleRow | None = None
    baseline_wins: bool = False
    compare: dict[str, ScheduleRow] = {}
    finalists: list[ScheduleRow] = []
    weak_checks: list[str] = []
    onnx_reader: Literal["agrees", "differs", "unchecked"] | None = None
    torch_reader: Literal["agrees", "differs", "unchecked"] | None = None
    tokens_per_s: float | None = None
    host_only_s: Seconds = None
    host_only_j: Joules = None
    energy_is_assumed: bool = False
    numpy_s: Seconds = None
    numpy_is: str = "numpy"
    device_is: str | None = None
    depends_on_data: bool = False
    rank_correlation: float | None = None
    pareto: list[ParetoPoint] = []
    tasks: list[TaskRow] = []
    layers: list[LayerRow] = []
    reloads: float = 0
    not_resident: dict[str, str] = {}
    refused: dict[str, str] = {}
    rounding_error: float | None = None
    device_remarks: list[str] = []
    constants: dict[str, list[str]] = {}
    memory: MemoryUse | None = None
    notes: dict[str, Any] = {}
    machine: str | None = None
    other_machines: list[str] = []
    interrupted: bool = False
    elapsed_s: Seconds = None

    @property
    def rows(self) -> list[tuple[str, ScheduleRow]]:
        """The winner and its rivals, by name."""
        named = [("best", self.best), ("baseline", self.baseline), *self.compare.items()]
        return [(name, row) for name, row in named if row]

    def as_dict(self) -> SummaryDict:
        return cast(SummaryDict, self.as_data())

    @model_validator(mode="after")
    def _without_interpreter_time(self) -> Self:
        """Earlier versions timed the reference interpreter, which says nothing about a CPU."""
        if self.numpy_is == "numpy reference":
            self.numpy_s = None
        return self
