"""The schema of `result.json`."""

from collections.abc import Sequence
from typing import Any, Literal, Self, cast

from pydantic import BaseModel, model_validator

from autosched.store.result_types import LimitedBy, SummaryDict
from autosched.store.schema import Seconds, StoredFile
from autosched.store.trial import Measure, Measurement, ObjectiveName, Trial

RESULT = "result.json"
PHASES = ("scatter", "kernel", "gather", "host")


class ScheduleRow(BaseModel):
    """The figures of one schedule."""

    trial: int | None = None
    wall_s: Seconds = None
    wall_interval_s: tuple[float, float] | None = None
    device_s: Seconds = None
    device_breakdown: dict[str, Seconds] | None = None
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
    share: float | None
    gain: float | None
    optimal: bool = False


class Rates(BaseModel):
    """How much of something a call does, and how fast, against the whole machine's peak."""

    count: float
    per_s: float
    peak_per_s: float | None


class Why(BaseModel):
    kernel: dict[str, float]
    """The kernel's time, split into instructions, DMA, waiting and launches."""
    operations: Rates
    dma_bytes: Rates
    set_back: dict[str, float]
    """The ablation: the winner's time with each of its choices replaced by the baseline's."""


class LayerRow(BaseModel):
    """One layer of the winner, with its transfers. The layers' times add up to the winner's."""

    name: str
    nodes: list[str]
    computes: list[str]
    runs_on: Literal["device", "host", "both"]
    device_s: float
    limited_by: LimitedBy
    software_floats_s: Seconds = None
    """What 8-bit activations would save, where floats are multiplied by integer weights."""


class ParetoPoint(BaseModel):
    """A trial on the front. Only the objective's measures are set."""

    trial: int
    wall_s: Seconds = None
    device_s: Seconds = None
    command_s: Seconds = None

    @classmethod
    def of(cls, trial: Trial, measures: Sequence[Measure]) -> Self:
        return cls(trial=trial.number, **{x: trial.measurement.value(x) for x in measures})


class Summary(StoredFile):
    """The content of `result.json`. `docs/commands.md` explains each key."""

    format: Literal[1]
    objective: ObjectiveName
    space_size: int | None = None
    space_is_counted: bool = True
    optimal: bool = False
    floor_s: Seconds = None
    bound_s: Seconds = None
    device_bound_s: Seconds = None
    why: Why | None = None
    trials: dict[str, int]
    best: ScheduleRow | None = None
    baseline: ScheduleRow | None = None
    compare: dict[str, ScheduleRow] = {}
    finalists: list[ScheduleRow] = []
    weak_checks: list[str] = []
    onnx_reader: Literal["agrees", "differs", "unchecked"] | None = None
    host_only_s: Seconds = None
    numpy_s: Seconds = None
    numpy_is: str = "numpy"
    device_is: str | None = None
    rank_correlation: float | None = None
    pareto: list[ParetoPoint] = []
    tasks: list[TaskRow] = []
    layers: list[LayerRow] = []
    not_resident: dict[str, str] = {}
    constants: dict[str, list[str]] = {}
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
