"""A call as an ordered list of events, which hold counts and no time, and what a call costs.

The counts come from lowered IR or from a plan. Those of a batch of plans are arrays.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from autosched.ir.dtypes import Array, Shape
from autosched.targets.batched import Batched, larger, negated, where
from autosched.targets.host import HostCompute
from autosched.targets.host_work import NO_WORK, HostWork
from autosched.targets.statements import Body
from autosched.targets.target import Target


class Spread(NamedTuple):
    """How much of the machine a workgroup takes.

    A *unit* owns a memory. A *group* is the units that the host reaches in one transfer.
    """

    groups: Batched
    units: Batched
    """In each group."""
    leaves: Batched
    """In each unit."""

    @staticmethod
    def of(units: Shape, target: Target) -> "Spread":
        level = target.memory_level
        return Spread(prod(units[:level]), units[level], prod(units[level + 1 :]))


@dataclass(slots=True)
class Event:
    times: Batched
    """How often it happens in a call."""
    origin: Operation | None = field(default=None, kw_only=True)
    """The op of the lowered IR that causes it."""


@dataclass(slots=True)
class HostTransfer(Event):
    """A scatter, or a gather."""

    bytes: Batched
    """For each unit."""
    spread: Spread
    is_gather: bool = False
    is_broadcast: Batched = False
    """Whether a scatter sends the same bytes to all units of a group."""
    packing: HostWork = NO_WORK
    """What the host does each time, to bring the data into the units' layout or out of it."""
    run_bytes: Batched = 0
    """Where a plan moves an operand, how many bytes in a row a leaf's part has on the host."""

    def part(self, share: float) -> "HostTransfer":
        """Return the transfer of a share of the data, to the same units."""
        return replace(self, bytes=self.bytes * share, packing=NO_WORK.plus(self.packing, share))


@dataclass(slots=True)
class Launch(Event):
    spread: Spread
    counts: Mapping[str, float] = field(default_factory=dict[str, float])
    """How often a leaf pays each of the family's constants. With `by_leaf`, it is the mean."""
    staged_bytes: float = 0
    staged_rows: float = 0
    """These two say what a leaf copies to and from its scratchpad, and in how many pieces."""
    operand_bits: int = 0
    """The widest operands of the ops whose time grows with their width."""
    body: Body = ()
    """The kernel's loops, if the family counts by them."""
    code: Any = None
    """What else the family keeps of the kernel."""
    by_leaf: Mapping[str, Array] | None = None
    """The counts by execution, unit and leaf, where data has decided them."""


def split_by_leaf(counts: Mapping[str, Batched], spread: Spread) -> dict[str, Array] | None:
    """Return `Launch.by_leaf` from counts of which some are arrays by execution and leaf."""
    if not any(isinstance(count, np.ndarray) for count in counts.values()):
        return None
    shape = -1, spread.groups * spread.units, spread.leaves
    arrays = np.broadcast_arrays(*counts.values())
    return {name: array.reshape(shape) for name, array in zip(counts, arrays, strict=True)}


@dataclass(slots=True)
class Reload(Event):
    """The units get another binary."""


@dataclass(slots=True)
class HostEvent(Event):
    work: HostCompute | HostWork
    """A compute that stays on the host, or the host's own ops."""


class Cost(NamedTuple):
    """The seconds of each phase of a call. The phases do not overlap."""

    scatter_s: Batched
    kernel_s: Batched
    gather_s: Batched
    host_s: Batched

    @property
    def seconds(self) -> Batched:
        return sum(self)


class Energy(NamedTuple):
    """The joules of a call."""

    host_j: Batched
    """The host's processor and its own memory, while it works and while it waits."""
    standby_j: Batched
    """What the device draws for the whole call, whatever it does."""
    activity_j: Batched
    """What its commands and its link take on top of that."""

    @property
    def joules(self) -> Batched:
        return sum(self)


def groups_of(events: Iterable[Event]) -> Batched:
    """Return the most groups that any of the events uses."""
    used = (x.spread.groups for x in events if isinstance(x, HostTransfer | Launch))
    return reduce(larger, used, 0)


class Packing(NamedTuple):
    """How the host brings the leaves' parts of an array into the layout of one unit's memory."""

    is_direct: Batched
    """Whether each unit's part lies in the array just as in the unit, and needs no copy."""
    is_uniform: Batched
    """Whether all units get the same bytes, so that they are packed once."""
    run: Batched
    """How many elements in a row are neighbours both in the array and in the unit."""

    def work(self, elements: Batched, size: Batched, spread: Spread) -> HostWork:
        """Return the host's copies, where each unit gets so many elements in `size` bytes."""
        units = where(self.is_uniform, 1, spread.groups * spread.units) * negated(self.is_direct)
        return HostWork(units * elements / self.run, units * size)
