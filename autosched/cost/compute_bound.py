"""The price of one compute's plans, and lower bounds on it for whole batches of them.

The bounds let the exact search rule out most of a space unseen. Property tests hold them below
the estimate.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from math import inf, prod
from operator import or_
from typing import NamedTuple

import numpy as np

from autosched.cost.compute import launches_of, movements_of
from autosched.cost.estimate import estimated_price
from autosched.ir.dtypes import Array
from autosched.machines.family import Machine
from autosched.machines.operands import events_beside
from autosched.space.batch import PlanBatch, batch_of
from autosched.space.compute_space import ComputeSpace
from autosched.space.footprints import footprint
from autosched.space.launches import combinable, lockable
from autosched.space.plan import Plan, sharing_level
from autosched.space.summary import Buffer
from autosched.targets.batched import Batched, anywhere
from autosched.targets.events import HostEvent, HostTransfer, Launch, Spread


class Neighbours(NamedTuple):
    """What the other computes of a candidate can mean for one."""

    is_multi_kernel: bool = False
    """Whether there are any. Each launch must then be dispatched."""
    staying: Collection[Buffer] = frozenset()
    """The operands that may stay on the device, from another compute or for one."""


class Bounds(NamedTuple):
    """The least price of many placements under one choice of sharing, combining and locking."""

    share: bool
    combine: bool
    lock: bool
    outside: Array
    """All but the kernel's own cycles. It is infinite where the choice is not open."""
    total: Array


class ComputeBound:
    def __init__(self, space: ComputeSpace, machine: Machine) -> None:
        self._space, self._machine, self._repeats = space, machine, space.summary.repeats
        operands = [buffer for buffer in space.summary.buffers if buffer.host]
        self._inputs = [buffer for buffer in operands if not buffer.is_output]
        self._outputs = [buffer for buffer in operands if buffer.is_output]

    def price(self, plan: Plan, neighbours: Neighbours) -> float:
        """Return the least that a plan adds to a candidate. Alone, that is its estimate."""
        machine = self._machine
        if not neighbours.is_multi_kernel:
            return estimated_price([plan], machine)
        events = [*events_beside(chain(*movements_of(plan, machine)), neighbours.staying)]
        for launch in launches_of(plan, machine, frozenset()):
            events += [*machine.least_dispatch(launch.times, launch.spread.groups), launch]
        return machine.price(events)

    def kernel_price(self, plan: Plan) -> float:
        """Return the price of a plan's kernels, without the overhead of launching them."""
        machine, launches = self._machine, launches_of(plan, self._machine, frozenset())
        groups = plan.spread.groups
        return sum(machine.price([x], groups) - self._overhead_of(x, groups) for x in launches)

    def _overhead_of(self, launch: Launch, groups: Batched) -> Batched:
        return self._machine.overhead_of(launch) * self._machine.price_of_second(groups)

    def of_placements(self, factors: Array, neighbours: Neighbours) -> Iterator[Bounds]:
        """`factors` is indexed by placement, level and class, and may lack the inner levels.

        Until the last level is decided, one bound stands for all sharing and combining.
        """
        space, machine, summary = self._space, self._machine, self._space.summary
        batch = batch_of(summary, space.target, space.placements, space.budget.memory, factors)
        groups, rows = batch.spread.groups, batch.placement.factors
        launch = self._overhead_of(Launch(self._repeats, Spread(groups, 1, 1)), groups)
        dispatch = machine.price(machine.least_dispatch(self._repeats, groups))
        rest = launch + neighbours.is_multi_kernel * dispatch
        rests = {(False, False): rest + self._of_operands(self._outputs, batch, neighbours)}
        for n, is_possible in lockable(summary, rows, space.target, space.space):
            if anywhere(is_possible):
                locked = replace(batch, summary=summary.locked, combined=n)
                own = rest + self._of_operands(self._outputs, locked, neighbours)
                rests[False, True] = np.where(is_possible, own, rests.get((False, True), inf))
        for n, is_possible in combinable(summary, rows, space.target):
            if anywhere(is_possible):
                outputs = self._of_operands(self._outputs, replace(batch, combined=n), neighbours)
                rest = 2 * (launch + dispatch) + outputs
                rests[True, False] = np.where(is_possible, rest, rests.get((True, False), inf))
        unfit = np.where(self._has_room(batch), np.zeros(len(factors)), inf)
        batches = [(False, batch, unfit)]
        if "share" in space.space.allow and batch.is_whole:
            sharing = {x.input: sharing_level(x, rows, space.target) for x in self._inputs}
            shared = replace(batch, sharing=sharing)
            saves = (shared.copies(buffer) < batch.spread.leaves for buffer in self._inputs)
            if anywhere(is_possible := reduce(or_, saves, False)):
                batches.append((True, shared, np.where(is_possible, unfit, inf)))
        before = machine.price([HostEvent(1, summary.host_work)], groups)
        for share, own, excluded in batches:
            inputs = before + excluded + self._of_operands(self._inputs, own, neighbours)
            kernel = self._repeats * space.kernel.bound(own)
            for (combine, lock), rest in rests.items():
                cycles = self._repeats * self._locked_bound(own) if lock else kernel
                yield Bounds(share, combine, lock, inputs + rest, inputs + rest + cycles)

    def _locked_bound(self, batch: PlanBatch) -> Batched:
        kernel = self._space.kernel_of(is_locked=True)
        return kernel.bound(replace(batch, summary=kernel.summary))

    def _has_room(self, batch: PlanBatch) -> Batched:
        """Whether a unit can hold its resident operands, which no host loop brings in parts."""
        resident = (buffer for buffer in self._inputs if buffer.is_resident)
        size = sum(footprint(buffer, batch.leaf) * buffer.itemsize for buffer in resident)
        return size <= self._space.budget.memory * batch.open_units

    def _of_operands(
        self, buffers: Sequence[Buffer], batch: PlanBatch, neighbours: Neighbours
    ) -> Batched:
        """Return the least price of what the host does with some operands."""
        machine, groups, price = self._machine, batch.spread.groups, 0
        for counts in (machine.least_operand_counts(buffer, batch) for buffer in buffers):
            movements = chain(counts.before_launch(), counts.after_launch())
            for event in events_beside(movements, neighbours.staying):
                if isinstance(event, HostTransfer) and not batch.has_units:
                    of_second = machine.price_of_second(groups, machine.host_drives_transfers)
                    price = price + machine.least_transfer_time(event, batch.open_units) * of_second
                else:
                    price = price + machine.price([event], groups)
        return price

    def more_launches(self, host: tuple[int, ...]) -> float:
        """Return the least overhead of the further launches that host loops bring."""
        return self._overhead_of(Launch((prod(host) - 1) * self._repeats, Spread(1, 1, 1)), 1)
