"""What a plan does with one operand: its fills, scatters, gathers and folds, and their packing.

These rules follow the lowering. They count one plan for the estimate, and a whole batch of plans
for the exact search, so an event that only some plans have is weighed by a truth value.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from math import prod
from operator import and_, mul
from typing import NamedTuple

from autosched.space.geometry import Geometry
from autosched.space.summary import Buffer
from autosched.targets.alignment import contiguous, row_length
from autosched.targets.batched import Batched, anywhere, negated, smaller, where
from autosched.targets.events import Event, HostEvent, HostTransfer, Packing
from autosched.targets.host_work import NO_WORK, HostWork, missed_share


class Movement(NamedTuple):
    """An event, and what it means for the host's array behind an operand."""

    event: Event | None
    buffer: Buffer | None = None
    """The operand whose array it reads or writes, if any."""
    writes_host: bool = False
    is_forwardable: Batched = False
    """Whether it is saved if the device holds the data already, or keeps it for a later compute."""
    copy: Event | None = None
    """The host's copy into or out of a padded array, which is saved with it."""

    @property
    def events(self) -> list[Event]:
        pair = (self.event, self.copy) if self.writes_host else (self.copy, self.event)
        return [event for event in pair if event]


class LeafPart(NamedTuple):
    """A leaf's part of an operand."""

    elements: Batched
    bytes: Batched
    """With its rows padded to whole words."""
    is_direct: Batched
    """Whether a unit's slots lie in the host's array just as in the unit."""
    run: Batched
    """How many of its elements in a row are neighbours on the host."""
    row: Batched


class OperandCounts:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry, self.buffer, self.plan = geometry, geometry.buffer, geometry.plan

    def before_launch(self) -> Iterator[Movement]:
        return self._of_output() if self.buffer.is_output else self._of_input()

    @property
    def _is_in_call(self) -> Batched:
        """Whether each call sends an input. A loop of the program pads it anew in each trip."""
        is_made_anew = self.geometry.is_padded & (self.plan.summary.repeats != 1)
        return is_made_anew | (not self.buffer.is_resident)

    def _of_input(self) -> Iterator[Movement]:
        buffer, geometry, summary = self.buffer, self.geometry, self.plan.summary
        is_in_call = self._is_in_call
        if buffer.added_for is not None and summary.repeats == 1:
            # Set-up makes indices and masks. Only a host loop brings them in parts.
            if self.plan.host[buffer.added_for] > 1:
                yield Movement(self._transfer(True))
            return
        if not anywhere(is_in_call):
            added = self._new_tokens(lambda: self._transfer(True))
            yield Movement(added, buffer, is_forwardable=self._is_forwardable)
            return
        stored = (self._padded_elements - self._in_place) * (geometry.is_padded & is_in_call)
        if buffer.added_for is not None:
            stored += summary.classes[buffer.added_for].extent
        copy = self._on_host(HostWork(bytes=stored * buffer.itemsize))
        yield Movement(self._transfer(is_in_call), buffer, False, self._is_forwardable, copy)

    def _new_tokens(self, whole: Callable[[], HostTransfer]) -> HostTransfer | None:
        """Return what a call sends of a resident input, given the transfer of all of it."""
        cache = self.buffer.host and self.buffer.host.cache
        return replace(whole().part(cache.share), times=1) if cache else None

    def _of_output(self) -> Iterator[Movement]:
        """Count how an output gets its first values."""
        buffer, geometry, host = self.buffer, self.geometry, self.buffer.host
        assert host is not None
        is_copied = geometry.is_padded & (not buffer.is_overwritten)
        stored = (self._padded_elements - self._in_place) * is_copied
        if geometry.partials:  # The host fills all partials but those that the device clears.
            sizes = self._partial_sizes(1)
            held = self._partial_sizes(self._group) if self.plan.summary.is_locked else sizes
            for (inner, size), own in zip(pairwise(sizes), held[1:], strict=True):
                is_cleared = (size == sizes[-1]) & self._starts_at_zero
                stored = stored + own * ((size > inner) & negated(is_cleared))
        fills_combined = self._is_combined and not self._starts_at_zero
        if fills_combined:
            stored = stored + self._partial_sizes(self._group)[-1]
        # The host's own fill with zeros goes where the device clears all of the array.
        is_covered = self._padded_elements * buffer.itemsize == host.bytes
        saved = host.bytes * (self.is_cleared & negated(geometry.is_split) & is_covered)
        is_read = anywhere(geometry.is_copy) and not buffer.is_overwritten
        fills = self._on_host(HostWork(bytes=stored * buffer.itemsize - saved))
        yield Movement(fills, buffer if is_read else None)
        if anywhere(is_scattered := self._is_scattered):
            yield Movement(self._transfer(is_scattered), buffer)
        if anywhere(is_sent := self._are_zeros_sent):
            size, spread = geometry.slot_bytes, self.plan.spread
            zeros = HostTransfer(self.times * is_sent, size * self.plan.copies(buffer), spread)
            yield Movement(replace(zeros, is_broadcast=spread.units > 1, run_bytes=size))
        if fills_combined:
            yield Movement(self._transfer(True, is_combined=True), buffer)

    def after_launch(self) -> Iterator[Movement]:
        """Count how an output reaches its array."""
        buffer, itemsize = self.buffer, self.buffer.itemsize
        if not buffer.is_output:
            return
        gather = self._transfer(True, is_gather=True, is_combined=self._is_combined)
        copied = self.geometry.is_padded * (self._real_elements - self._in_place)
        copy, work = self._on_host(HostWork(bytes=copied * itemsize)), NO_WORK
        yield Movement(gather, buffer, True, self._is_forwardable, copy)
        sizes = self._partial_sizes(self._group) if self.geometry.partials else []
        splits = zip(pairwise(sizes), self._splits, strict=True)
        for (totals, partials), factor in splits:
            # Each step loads a partial result and a total, and either may miss the cache.
            missed = missed_share(partials * itemsize) + missed_share(totals * itemsize)
            work = work.plus(HostWork(partials, partials * itemsize, partials * missed), factor > 1)
        yield Movement(self._on_host(work))

    @cached_property
    def times(self) -> Batched:
        """A transfer leaves the inner host loops that it does not change with."""
        host, array, repeats = self.plan.host, self.buffer.host, self.plan.summary.repeats
        moving = [n for n in self.buffer.classes if n < len(host) and host[n] > 1]
        if array and not moving and array.repeats != repeats:
            return where(self.geometry.is_copy, repeats, array.repeats)
        return prod(host[: max(moving, default=-1) + 1]) * repeats

    @cached_property
    def is_cleared(self) -> Batched:
        """Whether an output's slots start as zeros, which need not be scattered."""
        host, geometry = self.buffer.host, self.geometry
        is_zeros = host is not None and host.is_zeros and not self.buffer.is_overwritten
        return where(
            geometry.is_split, self._starts_at_zero, negated(geometry.is_padded) & is_zeros
        )

    @property
    def is_cleared_by_kernel(self) -> Batched:
        return self.is_cleared & (self.times == self.plan.launches)

    @property
    def _are_zeros_sent(self) -> Batched:
        """Slots that serve several launches are cleared by the host."""
        return self.is_cleared & negated(self.is_cleared_by_kernel)

    @property
    def _is_scattered(self) -> Batched:
        """Whether an output's slots need values from the host."""
        return (self.geometry.is_split | (not self.buffer.is_overwritten)) & negated(
            self.is_cleared
        )

    @property
    def _starts_at_zero(self) -> bool:
        return self.buffer.reduction is not None and self.buffer.reduction.starts_at_zero

    @property
    def _is_forwardable(self) -> Batched:
        """What stands in a host loop, or moves partial results, cannot be saved."""
        is_inside = self.geometry.is_padded & (self.plan.summary.repeats != 1)
        is_plain = negated(self.geometry.is_split | is_inside)
        return is_plain & (self.times == 1) & (self.buffer.host is not None)

    @cached_property
    def _in_place(self) -> Batched:
        """The elements that need no padded copy, since their units hold no padding."""
        n, plan = self.geometry.first_class, self.plan
        if n is None or n >= plan.summary.outer or not anywhere(self.geometry.is_padded):
            return 0
        others = (
            plan.padded[x] == plan.summary.classes[x].extent for x in self.buffer.classes - {n}
        )
        is_prefix = reduce(and_, others, self._is_forwardable)
        return (
            is_prefix
            * self._whole_rows(n)
            * (self._real_elements // plan.summary.classes[n].extent)
        )

    def _whole_rows(self, n: int) -> Batched:
        """Return how much of a class lies in the units that hold none of its padding."""
        placement, extent = self.plan.placement, self.plan.summary.classes[n].extent
        inner = placement.factors[self.plan.target.memory_level + 1 :]
        return extent - extent % (placement.tile[n] * prod(row[n] for row in inner))

    @cached_property
    def _real_elements(self) -> int:
        return prod(self.buffer.shape([model.extent for model in self.plan.summary.classes]))

    @property
    def _is_combined(self) -> bool:
        """Whether a second compute combines the partials."""
        return self.plan.combined is not None and not self.plan.summary.is_locked

    @property
    def _group(self) -> Batched:
        """How many leaves combine their partials on the device, or share them."""
        plan = self.plan
        return 1 if plan.combined is None else plan.placement.factors[-1][plan.combined]

    @cached_property
    def _padded_elements(self) -> Batched:
        return prod(self.buffer.shape(self.plan.padded))

    @property
    def _splits(self) -> list[Batched]:
        """The factor of each split of an output, in the order in which they are made."""
        return [self.plan.placement.spread[n] for n in self.geometry.partials]

    def _partial_sizes(self, group: Batched) -> list[Batched]:
        """Return the elements of an output, and of its partials after each split."""
        *sizes, last = accumulate(self._splits, mul, initial=self.geometry.partial_elements)
        return [*sizes, last // group]

    def _on_host(self, work: HostWork) -> HostEvent | None:
        is_any = anywhere(work.bytes != 0)
        return HostEvent(self.plan.summary.repeats, work) if is_any else None

    def _transfer(
        self, happens: Batched, is_gather: bool = False, is_combined: bool = False
    ) -> HostTransfer:
        plan, itemsize, owner = self.plan, self.buffer.itemsize, self.plan.target.memory_level
        factors, copies = [*plan.placement.factors], plan.copies(self.buffer)
        if is_combined or (plan.summary.is_locked and self.buffer.is_output):
            # Each group of leaves has one result.
            factors[-1] = tuple(1 if n == plan.combined else x for n, x in enumerate(factors[-1]))
        if is_combined:
            copies = copies // self._group
        moving = [n for n, stride in self.geometry.class_strides.items() if anywhere(stride != 0)]
        parts = [prod(row[n] for n in moving) for row in factors[: owner + 1]]
        leaf = self._leaf_part(factors[owner + 1 :])
        has_padded_rows = leaf.bytes > leaf.elements * itemsize
        run = where(has_padded_rows, smaller(leaf.run, leaf.row), leaf.run)
        packing = Packing(leaf.is_direct & negated(has_padded_rows), prod(parts) == 1, run)
        return HostTransfer(
            self.times * happens,
            size := leaf.bytes * copies,
            plan.spread,
            is_gather,
            is_broadcast=not is_gather and (plan.spread.units > 1) & (parts[-1] == 1),
            packing=packing.work(leaf.elements * copies, size, plan.spread),
            run_bytes=leaf.run * itemsize,
        )

    def _leaf_part(self, factors: Sequence[Sequence[Batched]]) -> LeafPart:
        """`factors` are those of the levels inside a unit."""
        geometry, level = self.geometry, self.plan.level(self.buffer)
        holders = [
            (where(depth <= level, 1, extent), stride)
            for depth, axes in zip(
                range(len(factors), 0, -1), geometry.levels(factors), strict=True
            )
            for extent, stride in axes
        ]
        left, run = contiguous(geometry.leaf_axes)
        is_direct = (left == 0) & (contiguous(holders, run)[0] == 0)
        shape = geometry.shape
        return LeafPart(prod(shape), geometry.slot_bytes, is_direct, run, row_length(shape))


def events_beside(movements: Iterable[Movement], staying: Collection[Buffer]) -> Iterator[Event]:
    """Yield the events that remain if these operands stay on the device wherever they can."""
    for movement in movements:
        for event in movement.events:
            if movement.buffer in staying:
                event = replace(event, times=event.times * negated(movement.is_forwardable))
            yield event
