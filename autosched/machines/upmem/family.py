"""UPMEM behind the protocol of families."""

import logging
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from itertools import accumulate
from math import prod
from pathlib import Path

from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.domains.inner_loops import wide_products
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import StepCounter, marked_steps
from autosched.ir.dtypes import Array
from autosched.machines.family import (
    KernelCall,
    KernelSplit,
    Machine,
    NotExportable,
    Verifier,
)
from autosched.machines.layout import DeviceLayout
from autosched.machines.upmem.constants import CONSTANTS
from autosched.machines.upmem.cost import kernel, measured_kernels, prices
from autosched.machines.upmem.cost.instruction_bound import least_arithmetic
from autosched.machines.upmem.cost.kernel_bounds import BoundedStagingSpace
from autosched.machines.upmem.export import chips, emulation, frames, stand_in
from autosched.machines.upmem.export.folder import files_of
from autosched.machines.upmem.layout import binaries
from autosched.machines.upmem.layout.code import binary_size, multiply_steps
from autosched.machines.upmem.layout.instructions import BYTEWISE_COSTS, DIVISION_STEPS
from autosched.machines.upmem.layout.layout import DpuLayout, launch_argument, widest
from autosched.machines.upmem.layout.steps import steps_of
from autosched.machines.upmem.space.plan import TiledPlan
from autosched.machines.upmem.space.staging_reader import staged_summary
from autosched.machines.upmem.space.summary import StagedSummary
from autosched.schedule.schedule import Schedule
from autosched.sheets import SheetRow
from autosched.space.budget import Budget
from autosched.space.kernel_space import KernelSpace
from autosched.space.plan import Plan
from autosched.space.settings import Space
from autosched.space.summary import Buffer, KernelSummary
from autosched.space.summary_reader import SummaryReader
from autosched.targets.batched import Batched
from autosched.targets.constants import Values
from autosched.targets.events import Event, HostTransfer, Launch, Reload, Spread

_log = logging.getLogger("autosched")


class Upmem(Machine):
    constants = CONSTANTS
    step_constants = tuple(name for name in CONSTANTS if name.endswith("_bit_cycles"))
    typical_target = "upmem-rank"
    has_locks = True
    kernel_columns = measured_kernels.COLUMNS

    def select_instructions(self, function: func.FuncOp) -> Schedule:
        """Multiply by bytes wherever the target's constants make that cheaper than the call."""
        values, steps = self.values, Schedule()
        bytewise = sum(count * values[name] for name, count in BYTEWISE_COSTS.items())
        for name, compute in computes_in(function).items():
            products = (op for op in wide_products(compute) if BYTEWISE not in op.attributes)
            calls = [self._library_multiply(op) for op in products]
            if bytewise * len(calls) < sum(calls):
                steps = steps.select(name).multiply_bytewise()
        return steps

    def _library_multiply(self, product: Operation) -> float:
        bits = multiply_steps(marked_steps(product) or 32, self.operand_bits)
        return self.values["multiply_cycles"] + bits * self.values["multiply_bit_cycles"]

    def summary_of(self, reader: SummaryReader) -> StagedSummary:
        return staged_summary(reader)

    def kernel_space(self, summary: KernelSummary, space: Space, budget: Budget) -> KernelSpace:
        assert isinstance(summary, StagedSummary)
        return BoundedStagingSpace(summary, self, space, budget)

    @read_only()
    def lay_out(self, lowered: func.FuncOp) -> DpuLayout:
        return DpuLayout(lowered, self.target, self.operand_bits)

    def step_counter(self, op: Operation) -> StepCounter | None:
        return steps.count if (steps := steps_of(op)) and self.values[steps.constant] else None

    def launch_of(self, plan: Plan, cleared: Sequence[int], strided: Collection[Buffer]) -> Launch:
        assert isinstance(plan, TiledPlan)
        return kernel.launch_of(plan, cleared, strided, self.operand_bits)

    def dispatch(self, plans: Sequence[Plan], launches: Sequence[Launch]) -> list[list[Event]]:
        """Each launch takes an argument, and the first of each binary a reload."""
        target = self.target
        allocated = widest([plan.units for plan in plans], target)
        found: list[list[Event]] = [
            [launch_argument(plan.launches, plan.units, allocated, target)] for plan in plans
        ]
        if binary_size([launch.code for launch in launches]) > target.most_instructions:
            for first in self.reloads(list(map(self.kernel_call, plans, launches))):
                found[first].insert(0, Reload(1))
        return found

    def kernel_call(self, plan: Plan, launch: Launch) -> KernelCall:
        assert isinstance(plan, TiledPlan)
        return kernel.kernel_call(plan, launch)

    def code_size(self, calls: Sequence[KernelCall]) -> float:
        return binaries.size_of_calls(calls, binaries.shared_kernels(calls))

    def reloads(self, calls: Sequence[KernelCall]) -> list[int]:
        counts = binaries.launches_in_binaries(calls, self.target)
        return list(accumulate(counts[:-1], initial=0)) if len(counts) > 1 else []

    def least_dispatch(self, times: float, groups: Batched) -> list[Event]:
        return [HostTransfer(times, 0, Spread(groups, 1, 1))]

    def events_of_row(self, row: SheetRow) -> list[Event]:
        return measured_kernels.events_of_row(row, self.target, self.operand_bits)

    @cached_property
    def values(self) -> Values:
        """A target with no constant for a 16-bit multiply prices it as a call of 16 steps.

        One with none for a division pays for the instructions of its steps.
        """
        values, given = super().values, self.target.costs or ()
        derived = {
            f"{divide}_bit_cycles": instructions * values["integer_cycles"]
            for divide, instructions in DIVISION_STEPS.items()
            if f"{divide}_cycles" not in given
        }
        call = values["multiply_cycles"] + 16 * values["multiply_bit_cycles"]
        derived["multiply_i16_cycles"] = call
        return {**values, **{name: x for name, x in derived.items() if name not in given}}

    def time_of(self, event: Event, values: Values) -> Batched:
        if isinstance(event, HostTransfer):
            return prices.transfer_time(event, values)
        if isinstance(event, Launch):
            return prices.launch_time(event, values)
        return values["reload_us"] * 1e-6

    def standby_watts(self, groups: Batched, values: Values) -> Batched:
        return groups * values["group_watts"]

    def least_transfer_time(self, transfer: HostTransfer, units: Batched) -> Batched:
        """The parts of the other units still pass the host's memory."""
        rate = self.values["gather_host_gbps" if transfer.is_gather else "scatter_host_gbps"]
        others = transfer.times * transfer.bytes * (1 - 1 / units) * transfer.spread.groups
        return super().least_transfer_time(transfer, units) + others / rate * 1e-9

    def least_work(self, summary: KernelSummary) -> tuple[float, float]:
        assert isinstance(summary, StagedSummary)
        values, (operations, cycles) = self.values, least_arithmetic(summary, self)
        leaves = prod(self.target.counts[self.target.memory_level + 1 :])
        in_a_cycle = min(values["issue_width"], leaves / values["issue_interval"])
        return operations, prices.seconds_of(cycles / in_a_cycle, values)

    def kernel_split(self, launch: Launch) -> KernelSplit:
        return prices.split_of(launch, self.values)

    def unit_times(self, launch: Launch) -> Array | None:
        if not launch.by_leaf:
            return None
        cycles = prices.unit_cycles(launch.by_leaf, self.values).mean(0)
        return launch.times * prices.seconds_of(cycles, self.values)

    @property
    def staging_bandwidth(self) -> float | None:
        seconds = prices.seconds_of(self.values["dma_byte_cycles"], self.values)
        return 1 / seconds if seconds else None

    @property
    def values_with_integer_products(self) -> Values:
        cheap = dict(self.values)
        for dtype in ("f16", "bf16", "f32", "f64"):
            cheap[f"{dtype}_multiply_cycles"] = cheap["multiply_i8_cycles"]
            cheap[f"{dtype}_add_cycles"] = cheap["integer_cycles"]
        return cheap

    def why_not_export(self) -> str | None:
        return chips.why_not_upmem(self.target)

    def export(self, layout: DeviceLayout, constants: Sequence[Array]) -> dict[str, bytes]:
        assert isinstance(layout, DpuLayout)
        if reason := chips.why_not_linkable(layout):
            raise NotExportable(reason)
        return files_of(layout, constants)

    def check_export(self, folder: Path, layout: DeviceLayout, verify: Verifier) -> None:
        """The stack frames are measured too, if clang is installed."""
        assert isinstance(layout, DpuLayout)
        if reason := emulation.why_not_buildable():
            raise OSError(f"{folder} is written, but it cannot be checked: {reason}")
        emulation.build(folder)
        verify(partial(emulation.emulate_calls, folder, layout.function))
        if reason := stand_in.why_no_stand_in():
            _log.warning("the stack frames were not measured: %s", reason)
        else:
            frames.check_frames(folder, layout)


FAMILY = Upmem
