"""`result.json` as the dicts of `Result.summary`.

`store.result` has a model, with defaults for older files, for each type whose name ends in `Dict`.
A test holds the two alike. The other types are part of its schema as they are.
"""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from autosched.store.schema import Seconds
from autosched.store.trial import ObjectiveName

LimitedBy = Literal["instructions", "dma", "transfers", "launches", "host"]


class ScheduleRowDict(TypedDict):
    trial: int | None
    wall_s: float | None
    wall_interval_s: list[float] | None
    device_s: float | None
    device_breakdown: dict[str, float | None] | None
    energy_j: NotRequired[float | None]
    energy_breakdown: NotRequired[dict[str, float | None] | None]
    extrapolated: bool
    extrapolated_from: list[str]
    command_s: float | None
    setup_s: float | None
    occupancy: float | None
    bytes_moved: int | None
    verified: bool
    unverified_reason: str | None
    problem: str | None
    tied_with_best: NotRequired[bool]
    beats_best: NotRequired[bool]
    on_host: NotRequired[list[str]]
    limited_by: NotRequired[LimitedBy | None]


class TaskRowDict(TypedDict):
    name: str
    label: str | None
    computes: list[list[str]]
    count: int
    space_size: int | None
    trials: int
    baseline_s: float | None
    best_s: float | None
    best_j: NotRequired[float | None]
    fastest_s: float | None
    share: float | None
    gain: float | None
    optimal: bool
    host_only_s: NotRequired[float | None]
    too_short: NotRequired[bool]


class Rates(TypedDict):
    """How much of something a call does, and how fast, against the whole machine's peak."""

    count: float
    per_s: float
    peak_per_s: float | None


class Why(TypedDict):
    kernel: dict[str, float]
    """The kernel's time, split into instructions, DMA, waiting and launches."""
    operations: Rates
    dma_bytes: Rates
    set_back: dict[str, float]
    """The ablation: the winner's time with each of its choices replaced by the baseline's."""
    set_back_j: NotRequired[dict[str, float]]
    """The same in joules. Under the objective `energy` it is given, and `set_back` is empty."""


class LayerRow(TypedDict):
    """One layer of the winner with its transfers, or its reloads. The rows add up to its time."""

    name: str
    nodes: list[str]
    computes: list[str]
    runs_on: Literal["device", "host", "both"]
    device_s: float
    limited_by: LimitedBy
    software_floats_s: Seconds
    """What 8-bit activations would save, where floats are multiplied by integer weights."""
    parts: NotRequired[dict[str, float]]
    """Unless it is all the host's work: `host_s`, `transfers_s`, `launches_s` and `kernels_s`."""


class MemoryUse(TypedDict):
    """The sizes of a program whose constants do not all fit the device."""

    wanted_bytes: int
    """Of its constants and its resident arguments."""
    resident_bytes: int
    """Of those that were given room."""
    capacity_bytes: int


class ParetoPoint(TypedDict):
    """A trial on the front. Only the objective's measures are set."""

    trial: int
    wall_s: NotRequired[Seconds]
    device_s: NotRequired[Seconds]
    command_s: NotRequired[Seconds]


class SummaryDict(TypedDict):
    format: Literal[1]
    objective: ObjectiveName
    space_size: int | None
    space_is_counted: bool
    optimal: bool
    floor_s: float | None
    floor_j: NotRequired[float | None]
    bound_s: float | None
    device_bound_s: float | None
    why: Why | None
    trials: dict[str, int]
    best: ScheduleRowDict | None
    baseline: ScheduleRowDict | None
    baseline_wins: bool
    compare: dict[str, ScheduleRowDict]
    finalists: list[ScheduleRowDict]
    weak_checks: list[str]
    onnx_reader: Literal["agrees", "differs", "unchecked"] | None
    torch_reader: NotRequired[Literal["agrees", "differs", "unchecked"] | None]
    tokens_per_s: NotRequired[float | None]
    host_only_s: float | None
    host_only_j: NotRequired[float | None]
    energy_is_assumed: NotRequired[bool]
    numpy_s: float | None
    numpy_is: str
    device_is: str | None
    depends_on_data: bool
    rank_correlation: float | None
    pareto: NotRequired[list[ParetoPoint]]
    tasks: list[TaskRowDict]
    layers: list[LayerRow]
    reloads: float
    not_resident: dict[str, str]
    refused: NotRequired[dict[str, str]]
    rounding_error: NotRequired[float | None]
    device_remarks: NotRequired[list[str]]
    constants: dict[str, list[str]]
    memory: NotRequired[MemoryUse | None]
    notes: dict[str, Any]
    machine: str | None
    other_machines: list[str]
    interrupted: bool
    elapsed_s: float | None
