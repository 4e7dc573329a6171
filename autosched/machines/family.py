"""The protocol of a family of machines: all that lies below a placement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.errors import InputError
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.cnm import LaunchOp
from autosched.ir.dialect.counts import StepCounter, Tallies
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.dtypes import Array
from autosched.machines.layout import DeviceLayout
from autosched.machines.operands import OperandCounts
from autosched.machines.placeable import why_misplaced
from autosched.machines.relaxation import RelaxedCounts
from autosched.sheets import SheetRow
from autosched.space.batch import PlanBatch
from autosched.space.geometry import Geometry
from autosched.space.kernel_space import KernelPlanner
from autosched.space.plan import Plan
from autosched.space.summary import Buffer, KernelSummary
from autosched.store.description import ComputeDescription
from autosched.targets.batched import Batched, larger
from autosched.targets.constants import Constant, ConstantRule, Values, is_of_energy
from autosched.targets.events import Cost, Energy, Event, HostEvent, HostTransfer, Launch, groups_of
from autosched.targets.target import MAC_KEYS, Target

Emulator = Callable[[Sequence[Sequence[Array]]], list[dict[str, Array]]]
"""It runs an exported program: one set-up, and a call for each list of arguments."""


class Verifier(Protocol):
    def __call__(self, emulate: Emulator, rounds: bool = True) -> None:
        """Compare an emulator's results with the reference's, or raise VerificationError.

        If it `rounds` where the schedule does, the backend's results with those roundings count.
        """


_LAUNCHES = Kinds(LaunchOp)


class KernelSplit(NamedTuple):
    """The seconds of a running kernel. Of two things that overlap, the longer is counted."""

    instructions_s: float
    dma_s: float = 0
    waiting_s: float = 0
    """At barriers, for the slowest unit, and while too few leaves are ready to keep theirs busy."""


class KernelCall(NamedTuple):
    """What one launch needs of the instruction memory."""

    kernel: Hashable
    """Launches can share their code if this is equal."""
    code: Any = None
    """What else the family keeps of it."""
    buffers: int = 0
    """How many of them shared code must be given."""


@dataclass(frozen=True, eq=False)
class Machine(KernelPlanner, ABC):
    """A family is a subclass of this, and one of its targets is an instance.

    The abstract methods, with `kernel_space`, are all that a family must have. The default of
    each other method suits a machine that lacks the feature.
    """

    target: Target
    operand_bits: int | None = None
    """The significant bits of the data, if the user has stated them."""
    prices_energy: bool = False
    """Whether a `price`, which is what a search minimizes, is in joules and not in seconds."""
    powered_groups: int = 0
    """So many groups draw power in any case, since the rest of the call uses them."""

    constants: ClassVar[Mapping[str, ConstantRule]]
    """The cost constants that its targets may give, `SHARED_CONSTANTS` included."""
    typical_target: ClassVar[str]
    """The built-in target from whose constants a fit starts, where another target has none."""
    step_constants: ClassVar[Collection[str]] = ()
    """Those that are paid for each step that `step_counter` counts."""
    has_locks: ClassVar[bool] = False
    """Whether the leaves of a unit can share an output."""
    host_drives_transfers: ClassVar[bool] = True
    """Whether the host's cores move the bytes of a transfer. If not, they wait for it."""
    kernel_columns: ClassVar[Sequence[str]] = ()
    """The columns of a file of measured times that `events_of_row` reads."""

    @classmethod
    def why_not_target(cls, target: Target) -> str | None:
        """Return why the family cannot have a target's levels, or None."""
        given = (key for level in target.hierarchy for key in MAC_KEYS if getattr(level, key))
        return next((f"{target.family} has no use for the key {key}" for key in given), None)

    def adjustments(self) -> list[str]:
        """Return a warning for each constant whose given value the machine cannot have."""
        return []

    # Counts have two sources: lowered IR, and a plan.

    @abstractmethod
    def lay_out(self, lowered: func.FuncOp) -> DeviceLayout:
        """Lay out a lowered function that `why_not_placeable` accepts."""

    def why_not_placeable(self, lowered: func.FuncOp) -> str | None:
        """Return why a lowered function has no layout at all, whatever its sizes, or None."""
        launches = _LAUNCHES.within(lowered)
        if not self.has_locks and any(map(shared_outputs, launches)):
            return f"its leaves share an output, and {self.target.family} has no locks"
        refusals = map(self.why_not_offload, launches)
        return next(filter(None, refusals), None) or why_misplaced(lowered, self.target)

    def fit(self, lowered: func.FuncOp) -> DeviceLayout | str:
        """Return the layout of a lowered function, or else the first limit that it breaks."""
        if reason := self.why_not_placeable(lowered):
            return reason
        layout = self.lay_out(lowered)
        return next(layout.overflows(), layout)

    def lay_out_counted(self, lowered: func.FuncOp, tallies: Tallies) -> DeviceLayout:
        """Lay out a lowered function, with the backend's counts of a call in its events."""
        layout = self.lay_out(lowered)
        layout.tallies = tallies
        return layout

    def step_counter(self, op: Operation) -> StepCounter | None:
        """Return how to count an op's steps, if its operands' values decide its time."""
        return None

    @abstractmethod
    def launch_of(self, plan: Plan, cleared: Sequence[int], strided: Collection[Buffer]) -> Launch:
        """Count a plan's kernel, as its layout will. It first clears slots of so many bytes.

        The elements of a `strided` input are forwarded from other leaves, each in its own word.
        """

    def operand_counts(self, geometry: Geometry) -> OperandCounts:
        """Return what the host does with one operand of a plan, as its layout will count it."""
        return OperandCounts(geometry)

    def least_operand_counts(self, buffer: Buffer, batch: PlanBatch) -> OperandCounts:
        """Return lower bounds on that, for plans whose later decisions are open."""
        return RelaxedCounts(buffer, batch)

    def dispatch(self, plans: Sequence[Plan], launches: Sequence[Launch]) -> list[list[Event]]:
        """Return what precedes each launch of a call that has several, as its layout will."""
        return [[] for _ in launches]

    def kernel_call(self, plan: Plan, launch: Launch) -> KernelCall:
        """Return what a plan's launch needs of the instruction memory."""
        return KernelCall(plan)

    def code_size(self, calls: Sequence[KernelCall]) -> float:
        """Return the instructions that one binary would take for all these launches."""
        return 0

    def reloads(self, calls: Sequence[KernelCall]) -> list[int]:
        """Return the positions of the launches before which a call changes its binary."""
        return []

    def least_dispatch(self, times: float, groups: Batched) -> list[Event]:
        """Return a lower bound on what `dispatch` puts before a launch on so many groups."""
        return []

    def events_of_row(self, row: SheetRow) -> list[Event]:
        """Count the kernel that a row of measured times describes by its columns."""
        raise row.error("kernel", f"{self.target.family} has no built-in kernels; give a `program`")

    # Prices.

    @property
    def has_costs(self) -> bool:
        """Without cost constants, a target has no device time."""
        return self.target.costs is not None

    @cached_property
    def values(self) -> Values:
        given = {name: constant.value for name, constant in (self.target.costs or {}).items()}
        return {name: rule.default for name, rule in self.constants.items()} | given

    @property
    def without_steps(self) -> Self:
        """The machine on data for which no routine takes a step, which no other data can beat."""
        costs = (self.target.costs or {}) | dict.fromkeys(self.step_constants, Constant(value=0))
        return replace(self, target=self.target.model_copy(update={"costs": costs}))

    @abstractmethod
    def time_of(self, event: Event, values: Values) -> Batched:
        """Return the seconds of a transfer, a launch or a reload that happens once.

        A launch with no counts takes only its overhead. No larger count may take less time.
        """

    def total(self, events: Iterable[Event], values: Values | None = None) -> Cost:
        """Return the cost of some events, under the target's constants or under others."""
        values, scatter, kernel, gather, host = values or self.values, 0.0, 0.0, 0.0, 0.0
        for event in events:
            if isinstance(event, HostEvent):
                host = host + event.times * event.work.seconds(values)
                continue
            seconds = event.times * self.time_of(event, values)
            if not isinstance(event, HostTransfer):
                kernel = kernel + seconds
                continue
            host = host + event.times * event.packing.seconds(values)
            if event.is_gather:
                gather = gather + seconds
            else:
                scatter = scatter + seconds
        return Cost(scatter, kernel, gather, host)

    def overhead_of(self, launch: Launch) -> Batched:
        """Return the seconds of a launch, in all its times, in which no kernel runs."""
        return launch.times * self.time_of(Launch(1, launch.spread), self.values)

    def least_transfer_time(self, transfer: HostTransfer, units: Batched) -> Batched:
        """Bound the seconds of a transfer to one unit of each group, if so many may divide it."""
        return self.total([replace(transfer, bytes=transfer.bytes / units)]).seconds

    @abstractmethod
    def least_work(self, summary: KernelSummary) -> tuple[float, float]:
        """Return a compute's arithmetic operations, and the least seconds of a unit for them."""

    # Energy.

    @cached_property
    def has_energy(self) -> bool:
        return any(is_of_energy(name) for name in self.target.costs or ())

    def standby_watts(self, groups: Batched, values: Values) -> Batched:
        """Return what the device draws throughout a call that uses so many groups, or none."""
        return 0

    def activity_of(self, event: Event, values: Values) -> Batched:
        """Return the joules beyond standby of one transfer, launch or reload."""
        return 0

    def energy(
        self, events: Iterable[Event], groups: Batched = 0, values: Values | None = None
    ) -> Energy:
        """Return the energy of some events, in a call that uses at least so many `groups`."""
        events, values = list(events), values or self.values
        cost, groups = self.total(events, values), larger(groups, groups_of(events))
        groups = larger(groups, self.powered_groups)
        busy = cost.host_s + self.host_drives_transfers * (cost.scatter_s + cost.gather_s)
        on_device = (event for event in events if not isinstance(event, HostEvent))
        return Energy(
            busy * values["host_busy_watts"] + (cost.seconds - busy) * values["host_waiting_watts"],
            cost.seconds * self.standby_watts(groups, values),
            sum(event.times * self.activity_of(event, values) for event in on_device),
        )

    # What a search minimizes.

    def price(self, events: Iterable[Event], groups: Batched = 0) -> Batched:
        """Return their seconds, or their `energy`. A call costs no less than its parts together."""
        if self.prices_energy:
            return self.energy(events, groups).joules
        return self.total(events).seconds

    def price_of_second(self, groups: Batched, is_host_busy: bool = False) -> Batched:
        """Return the least `price` of a second of a call that uses so many groups."""
        if not self.prices_energy:
            return 1
        host = self.values["host_busy_watts" if is_host_busy else "host_waiting_watts"]
        return host + self.standby_watts(larger(groups, self.powered_groups), self.values)

    # Explaining a price.

    def kernel_split(self, launch: Launch) -> KernelSplit:
        return KernelSplit(self.total([launch]).seconds - self.overhead_of(launch))

    def remarks(self, layout: DeviceLayout, computes: Sequence[ComputeDescription]) -> list[str]:
        """Return what `tune` says of a winner's kernels. `computes` describes them, in order."""
        return []

    def unit_times(self, launch: Launch) -> Array | None:
        """Return for how long each unit runs in all of a launch's times, if they differ."""
        return None

    @property
    def staging_bandwidth(self) -> float | None:
        """The most bytes a second that a unit copies to and from its scratchpad."""
        return None

    @property
    def values_with_integer_products(self) -> Values:
        """The constants under which floats are multiplied and added as 8-bit integers are."""
        return self.values

    # Export.

    def why_not_export(self) -> str | None:
        """Return why no program for this target can be exported, or None."""
        return None

    @abstractmethod
    def export(self, layout: DeviceLayout, constants: Sequence[Array]) -> dict[str, bytes]:
        """Return the files of a folder by their names, or raise `NotExportable`."""

    def check_export(self, folder: Path, layout: DeviceLayout, verify: Verifier) -> None:
        """Build an exported folder, and have `verify` compare its results with the reference's."""
        raise InputError(f"{folder} is written, but {self.target.family} has no emulator")


class NotExportable(Exception):
    """A program fits the target as it is described, but not the machine that is written for."""
