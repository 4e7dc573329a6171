"""The price of one compute's plans, and its bounds."""

from collections.abc import Collection, Iterator
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from autosched.cost.compute import cost_of
from autosched.cost.estimate import candidate_cost
from autosched.cost.relaxation import OperandBound
from autosched.ir.dtypes import Array
from autosched.machines.family import Machine
from autosched.machines.upmem.cost.instruction_bound import InstructionBound
from autosched.machines.upmem.cost.prices import (
    breakdown_of,
    host_time,
    launch_overhead,
    launch_time,
    transfer_time,
    unit_cycles,
)
from autosched.space.batch import Batch
from autosched.space.compute_space import ComputeSpace
from autosched.space.footprints import footprint, is_dense
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.targets.events import HostTransfer, Launch, Profile, Spread


class Neighbours(NamedTuple):
    """What the other computes of a candidate can mean for one."""

    is_multi_kernel: bool = False
    """Whether there are any. Each launch then takes an argument."""
    staying: Collection[Buffer] = frozenset()
    """The operands that may stay on the device, from another compute or for one."""


class Bounds(NamedTuple):
    """The least seconds of many placements under one choice of sharing and combining."""

    share: bool
    combine: bool
    outside: Array
    """All but the kernel's own cycles. It is infinite where the choice is not open."""
    total: Array


class ComputeBound:
    def __init__(self, space: ComputeSpace, model: Machine) -> None:
        self._space, self._model, self.values = space, model, model.values
        summary, may_unroll = space.summary, "unroll" in space.space.allow
        self.instructions = InstructionBound(
            summary, space.target, model.values, model.operand_bits, may_unroll
        )
        self._operands = [b for b in summary.buffers if b.host and b.added_for is None]
        tiles = summary.stagings[0].tiles if space.target.scratchpad_level is not None else ()
        self._streamed = {
            tile.buffer: tile.is_loaded + tile.is_saved
            for tile in tiles
            if is_dense(tile.buffer) and tile.buffer in self._operands
            if all(span.base == 1 for span in tile.buffer.spans)
        }
        """The operands that any staging moves whole, and in how many directions."""

    def price(self, plan: Plan, neighbours: Neighbours) -> float:
        """Return the least that a plan adds to a candidate. Alone, that is its estimate."""
        values, bits = self.values, self._model.operand_bits
        if not neighbours.is_multi_kernel:
            return sum(breakdown_of(candidate_cost([plan], bits).profile(), values))
        cost, profile = cost_of(plan, bits), Profile()
        for moved in cost.movements:
            may_go = moved.writes_host or not moved.buffer.is_output
            is_free = moved.is_setup or (
                may_go and moved.held and moved.buffer in neighbours.staying
            )
            if moved.transfer and not is_free:
                profile.transfers.append(moved.transfer)
        for kernel in cost.kernels:
            spread = Spread.of(kernel.units, plan.target)
            profile.launches.append(Launch.of(kernel.times, spread, kernel.code))
            profile.transfers.append(_least_argument(kernel.times, spread.groups))
        profile.host = cost.host
        return sum(breakdown_of(profile, values))

    def kernel_seconds(self, plan: Plan) -> float:
        """Return what a plan's kernels take, without the overhead of launching them."""
        seconds = 0.0
        for kernel in cost_of(plan, self._model.operand_bits).kernels:
            spread = Spread.of(kernel.units, plan.target)
            seconds += launch_time(Launch.of(kernel.times, spread, kernel.code), self.values)
            seconds -= kernel.times * launch_overhead(spread.groups, self.values)
        return seconds

    def seconds(self, cycles: Any) -> Any:
        return cycles * (self._space.summary.repeats / self.values["clock_mhz"] * 1e-6)

    def of_placements(self, factors: Array, neighbours: Neighbours) -> Iterator[Bounds]:
        """`factors` is indexed by placement, level and class, and may lack the inner levels.

        Until the last level is decided, one bound stands for all sharing and combining.
        """
        space, values, summary = self._space, self.values, self._space.summary
        batch = Batch(space, factors)
        operands = {
            b: OperandBound(b, batch, values, b in neighbours.staying, summary.repeats)
            for b in self._operands
        }
        argument = transfer_time(_least_argument(1, batch.groups), values)
        launch = launch_overhead(batch.groups, values)
        outputs = [bound for buffer, bound in operands.items() if buffer.is_output]
        inputs = [bound for buffer, bound in operands.items() if not buffer.is_output]
        rests = {
            False: launch
            + neighbours.is_multi_kernel * argument
            + sum(x.of_output() * x.frequency for x in outputs)
        }
        if ((group := self._combined(batch)) > 1).any():
            rest = 2 * (launch + argument) + sum(x.of_output(group) * x.frequency for x in outputs)
            rests[True] = np.where(group > 1, rest, inf)
        issued = self.instructions.of_share(batch.sizes, batch.is_whole)
        may_share = "share" in space.space.allow and batch.is_whole
        can_share = sum(x.copies(may_share) < batch.leaves for x in inputs) * np.ones(len(factors))
        before = host_time(Profile(host=summary.host_work), values)
        for share in (False, True) if can_share.any() else (False,):
            scatters = sum(bound.of_input(share) * bound.frequency for bound in inputs)
            scatters = scatters + np.where(can_share >= share, 0, inf)
            moved = values["dma_byte_cycles"] * sum(
                footprint(buffer, batch.sizes)
                * (buffer.itemsize * directions)
                * operands[buffer].copies(share and not buffer.is_output)
                for buffer, directions in self._streamed.items()
            )
            kernel = self.seconds(self._cycles(batch, issued, moved))
            for combine, rest in rests.items():
                outside = before + summary.repeats * (scatters + rest)
                yield Bounds(share, combine, outside, outside + kernel)

    def _combined(self, batch: Batch) -> Array:
        """Return how many leaves can combine their partial results, or 1 where none can."""
        summary = self._space.summary
        if not batch.inner_rows or summary.dims == summary.outer:
            return np.ones(1)
        row = batch.inner_rows[-1][summary.dims :]
        can_combine = [model.can_combine for model in summary.classes[summary.dims : summary.outer]]
        return np.where((row > 1).sum(0) == 1, row[can_combine].prod(0), 1)

    def _cycles(self, batch: Batch, issued: Any, moved: Any) -> Any:
        """`moved` is the work of a unit's DMA engine, or of all that a group can still have."""
        values = self.values
        if batch.is_whole:
            return unit_cycles(issued, moved / batch.leaves, 0, 0, batch.leaves, values)
        issued, moved = issued / batch.open_units, moved / batch.open_units
        pipeline, alone = issued / values["issue_width"], issued * values["issue_interval"]
        busiest = np.maximum(pipeline, moved)
        # With few leaves each one's own pace limits, and with many some of the DMA is exposed.
        many = max(min(values["issue_interval"] * values["issue_width"] // 1, batch.most_leaves), 2)
        exposed = values["dma_exposed"] * np.minimum(pipeline, moved) * (1 - 1 / many)
        with_many = np.maximum(busiest, alone / batch.most_leaves) + exposed
        return np.minimum(np.maximum(busiest, alone / (many - 1)), with_many)

    def more_launches(self, host: tuple[int, ...]) -> float:
        """Return the least overhead of the further launches that host loops bring."""
        return (prod(host) - 1) * self._space.summary.repeats * launch_overhead(1, self.values)


def _least_argument(times: float, groups: Any) -> HostTransfer:
    """The host may have allocated more units, for another compute. They get the argument too."""
    return HostTransfer("scatter", times, 0, Spread(groups, 1, 1))
