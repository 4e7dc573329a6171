"""GDDR6-AiM behind the protocol of families."""

from collections.abc import Collection, Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

from xdsl.dialects import func

from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Kernel
from autosched.ir.dtypes import Array
from autosched.machines.aim.constants import (
    CONSTANTS,
    AimChip,
    Timing,
    impossible_timings,
    why_not_aim,
)
from autosched.machines.aim.cost.bounds import LeastWork, multiplying_cycles, row_bound
from autosched.machines.aim.cost.energy import joules_of
from autosched.machines.aim.cost.operands import LinkCounts
from autosched.machines.aim.cost.ranking import BoundedMappingSpace
from autosched.machines.aim.export.emulation import emulate
from autosched.machines.aim.export.folder import files_of
from autosched.machines.aim.export.trace import MOST_CHANNELS
from autosched.machines.aim.layout.code import Stretch, activity_in, cycles_of
from autosched.machines.aim.layout.layout import BankLayout
from autosched.machines.aim.layout.reading import Unmappable, read_launch
from autosched.machines.aim.space.kernel_space import kernel_of
from autosched.machines.aim.space.summary import (
    ContractionSummary,
    summary_on_banks,
    why_not_on_banks,
)
from autosched.machines.export_folder import constant_files
from autosched.machines.family import KernelSplit, Machine, Verifier
from autosched.machines.layout import DeviceLayout
from autosched.machines.operands import OperandCounts
from autosched.space.batch import PlanBatch
from autosched.space.budget import Budget
from autosched.space.geometry import Geometry
from autosched.space.kernel_space import KernelSpace
from autosched.space.plan import Plan
from autosched.space.settings import Space
from autosched.space.summary import Buffer, KernelSummary
from autosched.space.summary_reader import SummaryReader
from autosched.store.description import ComputeDescription
from autosched.targets.batched import Batched, larger
from autosched.targets.constants import Values
from autosched.targets.events import Event, HostTransfer, Launch
from autosched.targets.target import Target


class Aim(Machine):
    constants = CONSTANTS
    typical_target = "aim"
    host_drives_transfers = False

    @classmethod
    def why_not_target(cls, target: Target) -> str | None:
        return why_not_aim(target)

    def adjustments(self) -> list[str]:
        return impossible_timings(self.values)

    @property
    def chip(self) -> AimChip:
        return AimChip.of(self.target)

    def why_not_offload(self, kernel: Kernel) -> str | None:
        if isinstance(kernel, ComputeOp):
            return why_not_on_banks(kernel)
        try:
            read_launch(kernel, self.chip)
        except Unmappable as error:
            return str(error)
        return None

    def summary_of(self, reader: SummaryReader) -> KernelSummary:
        return summary_on_banks(reader)

    def kernel_space(self, summary: KernelSummary, space: Space, budget: Budget) -> KernelSpace:
        if not isinstance(summary, ContractionSummary):
            return KernelSpace(summary, self.target, space, budget)
        timing = Timing.of(self.values)
        return BoundedMappingSpace(summary, self.target, space, budget, timing, self._least_price)

    def _least_price(self, least: LeastWork) -> Batched:
        price = _seconds(least.cycles, self.values) * self.price_of_second(1)
        if self.prices_energy:
            return price + joules_of(least.activity, self.chip, self.values)
        return price

    @read_only()
    def lay_out(self, lowered: func.FuncOp) -> BankLayout:
        return BankLayout(lowered, self.target)

    def launch_of(self, plan: Plan, cleared: Sequence[int], strided: Collection[Buffer]) -> Launch:
        return Launch(plan.launches, plan.spread, code=Stretch.alone(kernel_of(plan)))

    def operand_counts(self, geometry: Geometry) -> OperandCounts:
        return LinkCounts(geometry)

    def least_operand_counts(self, buffer: Buffer, batch: PlanBatch) -> OperandCounts:
        return LinkCounts(Geometry(buffer, batch))

    def time_of(self, event: Event, values: Values) -> Batched:
        """The dispatcher takes a column a cycle, however fast the link is."""
        if isinstance(event, HostTransfer):
            size = event.bytes * event.spread.units
            entering = _seconds(size / self.chip.column_bytes, values)
            moving = larger(size / values["link_gbps"] * 1e-9, entering)
            return values["link_us"] * 1e-6 + moving
        if isinstance(event, Launch) and event.code:
            return _seconds(cycles_of(event.code, Timing.of(values)), values)
        return 0

    def standby_watts(self, groups: Batched, values: Values) -> Batched:
        """A call that uses the device pays for all its channels."""
        return (groups > 0) * self.target.counts[0] * values["channel_watts"]

    def activity_of(self, event: Event, values: Values) -> Batched:
        if isinstance(event, HostTransfer):
            return event.bytes * event.spread.units * values["link_byte_pj"] * 1e-12
        if isinstance(event, Launch) and event.code:
            return joules_of(activity_in(event.code, Timing.of(values)), self.chip, values)
        return 0

    def least_work(self, summary: KernelSummary) -> tuple[float, float]:
        if not isinstance(summary, ContractionSummary):
            return 0, 0
        products, chip = prod(model.extent for model in summary.classes), self.chip
        cycles = products / (chip.banks * chip.lanes) * Timing.of(self.values).column_cycles
        return 2 * products, _seconds(cycles, self.values)

    def kernel_split(self, launch: Launch) -> KernelSplit:
        """A bank waits while rows open, and while the buffer and the accumulators are served."""
        cycles = multiplying_cycles(launch.code.kernel.problem, Timing.of(self.values))
        multiplying = launch.times * _seconds(cycles, self.values)
        return KernelSplit(multiplying, waiting_s=self.total([launch]).seconds - multiplying)

    def remarks(self, layout: DeviceLayout, computes: Sequence[ComputeDescription]) -> list[str]:
        assert isinstance(layout, BankLayout)
        timing, launches = Timing.of(self.values), [x for x in layout.call if isinstance(x, Launch)]
        if not (cycles := sum(x.times * cycles_of(x.code, timing) for x in launches)):
            return []
        described = zip(layout.launches, computes, strict=True)
        classes: dict[object, Any] = {op: x.classes.values() for op, x in described}
        products = sum(
            x.times * prod(c.extent / c.host for c in classes[x.origin]) for x in launches
        )
        bound = row_bound(products / self.target.usable_units, self.chip, timing)
        return [
            f"Its kernels take {cycles:,.0f} cycles, which is {cycles / bound:.2f}x the row bound "
            f"of {bound:,.0f}: the time in which all banks open and multiply full rows."
        ]

    def why_not_export(self) -> str | None:
        if (channels := self.target.counts[0]) > MOST_CHANNELS:
            return f"a trace can name {MOST_CHANNELS} channels, and the target has {channels}"
        return None

    def export(self, layout: DeviceLayout, constants: Sequence[Array]) -> dict[str, bytes]:
        assert isinstance(layout, BankLayout)
        return files_of(layout) | constant_files(layout.function, constants)

    def check_export(self, folder: Path, layout: DeviceLayout, verify: Verifier) -> None:
        """With registers of `f32` the trace must be as exact as any schedule, term for term."""
        assert isinstance(layout, BankLayout)
        for rounds in (False, True):
            verify(partial(emulate, folder, layout, rounds), rounds)


def _seconds(cycles: Batched, values: Values) -> Batched:
    return cycles / values["clock_mhz"] * 1e-6


FAMILY = Aim
