"""The least time that the host spends on one operand, for many placements at once.

It follows `objectives.estimate.compute`, and leaves out what host loops add.
"""

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from autosched.machines.upmem.cost.prices import host_time, packing_time, transfer_time
from autosched.space.batch import Batch
from autosched.space.footprints import footprint, is_dense
from autosched.space.summary import Buffer
from autosched.targets.alignment import round_up
from autosched.targets.constants import Values
from autosched.targets.events import HostTransfer, Profile, Spread
from autosched.targets.host_work import HostWork, missed_share


class OperandBound:
    def __init__(
        self, buffer: Buffer, batch: Batch, values: Values, may_stay: bool, repeats: float
    ) -> None:
        """If it `may_stay` on the device between computes, the transfer that this saves is free."""
        self._buffer, self._batch, self._values, self._may_stay = buffer, batch, values, may_stay
        self._moving = [n for n in buffer.classes if n < batch.outer]
        self._reduced = sorted(buffer.reduction.classes) if buffer.reduction else []
        self._is_padded = _any(batch.is_padded[n] for n in self._moving)
        self._partials = prod(batch.spread[n] for n in self._reduced)
        self.frequency = buffer.host.repeats / repeats if buffer.host and repeats else 1
        """The share of the compute's `repeats` in which the operand is certain to move."""

    def of_input(self, share: bool) -> Any:
        if self._buffer.is_resident:
            return 0
        scatter = self._transfer("scatter", self.copies(share))
        copy = self._on_host(self._is_padded * prod(self._buffer.shape(self._batch.padded)))
        return copy + scatter * (self._is_padded | (not self._may_stay))

    def of_output(self, combined: Any = 1) -> Any:
        """`combined` is the number of leaves whose partial results one gather stands for."""
        buffer, batch, is_padded = self._buffer, self._batch, self._is_padded
        assert buffer.host is not None
        is_split, copies = np.asarray(self._partials > 1), self.copies(False)
        elements = prod(buffer.shape(batch.padded))
        stored = is_padded * (
            prod(buffer.shape(batch.extents)) + elements * (not buffer.is_overwritten)
        )
        folded = is_split * footprint(buffer, batch.padded) * (self._partials / combined)
        is_zeros = ~is_padded & buffer.host.is_zeros
        has_values = ~is_zeros & (not buffer.is_overwritten)
        if buffer.reduction and buffer.reduction.starts_at_zero:
            has_values = has_values & ~is_split & batch.is_whole
        elif buffer.reduction:
            has_values, stored = has_values | is_split, stored + folded
        # The host need not fill what the device clears.
        stored = stored - (is_zeros & ~is_split) * buffer.host.bytes / buffer.itemsize
        seconds = self._on_host(stored) + self._on_host(folded, ops=1)
        if has_values.any():
            seconds = seconds + has_values * self._transfer("scatter", copies)
        gather = self._transfer("gather", copies / combined)
        return seconds + gather * (is_padded | is_split | (not self._may_stay))

    def copies(self, share: bool) -> Any:
        """Return how many slots a unit holds."""
        copies, is_shared = 1, np.bool_(share)
        for row in reversed(self._batch.inner_rows):
            is_shared = is_shared & ~_any(row[n] > 1 for n in self._moving)
            copies = copies * np.where(is_shared, 1, row.prod(0))
        return copies

    def _on_host(self, elements: Any, ops: int = 0) -> Any:
        size = elements * self._buffer.itemsize
        misses = ops and elements * missed_share(np.maximum(size, 1))
        return host_time(Profile(host=HostWork(elements * ops, size, misses)), self._values)

    def _transfer(self, kind: Any, copies: Any) -> Any:
        buffer, batch, values = self._buffer, self._batch, self._values
        elements = footprint(buffer, batch.sizes)
        if not batch.has_units:  # A group's part may still be spread over all of its units.
            size = elements * buffer.itemsize / batch.open_units
            transfer = HostTransfer(kind, 1, size, Spread(batch.groups, 1, 1))
            rest = size * (batch.open_units - 1) * batch.groups / values[f"{kind}_host_gbps"]
            return transfer_time(transfer, values) + rest * 1e-9
        slot, run, is_direct = self._layout(elements, copies)
        varying = [*self._moving, *self._reduced]
        transfer = HostTransfer(kind, 1, slot * copies, Spread(batch.groups, batch.units, 1))
        seconds = transfer_time(transfer, values)
        if kind == "scatter":
            is_same = (batch.units > 1) & ~_any(batch.unit_row[n] > 1 for n in varying)
            broadcast = transfer_time(transfer._replace(kind="broadcast"), values)
            seconds = np.where(is_same, broadcast, seconds)
        is_uniform = ~_any(batch.over_units[n] > 1 for n in varying)
        slots = ~is_direct * copies * np.where(is_uniform, 1, batch.groups * batch.units)
        packed = transfer._replace(packed_bytes=slots * slot, packed_runs=slots * elements / run)
        return seconds + packing_time(packed, values)

    def _layout(self, elements: Any, copies: Any) -> tuple[Any, Any, Any]:
        """Return the bytes of a slot, its longest run on the host, and whether a unit's slots may
        be transferred from where they lie."""
        buffer, batch = self._buffer, self._batch
        size = elements * buffer.itemsize
        if not is_dense(buffer):
            return size, elements, np.True_
        classes = [[n for n, _ in span.strides if n < batch.outer] for span in buffer.spans]
        of_unit = buffer.shape(batch.unit_sizes)
        is_cut = [_any(batch.over_units[n] > 1 for n in own) for own in classes]
        is_sure = batch.has_no_host_loop
        is_direct = ~_has_gaps(of_unit, is_cut)
        if not batch.is_whole:
            return size, elements, is_direct | ~is_sure
        shape = buffer.shape(batch.sizes)
        is_cut = [_any(batch.spread[n] > 1 for n in own) for own in classes]
        row, run, goes_on = 1, 1, np.True_
        for extent, cut in zip(reversed(shape), reversed(is_cut), strict=True):
            row = np.where(row > 1, row, extent)
            run, goes_on = run * np.where(goes_on, extent, 1), goes_on & ~cut
        slot = elements // row * round_up(row * buffer.itemsize, batch.target.align)
        distinct = prod(row[n] for row in batch.inner_rows for n in self._moving)
        repeats = (copies > distinct) & (_any(is_cut) | (not buffer.is_output))
        is_direct = is_direct & (slot == size) & ~_has_gaps(shape, is_cut) & ~repeats
        return np.where(is_sure, slot, size), np.where(slot == size, run, row), is_direct | ~is_sure


def _any(conditions: Any) -> Any:
    return reduce(np.logical_or, conditions, np.False_)


def _has_gaps(shape: list[Any], is_cut: list[Any]) -> Any:
    """Whether a box is not contiguous: some axis is cut inside one of several elements."""
    found, has_rows = np.False_, np.False_
    for extent, cut in zip(shape, is_cut, strict=True):
        found, has_rows = found | (has_rows & cut), has_rows | (extent > 1)
    return found
