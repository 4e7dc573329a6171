"""Lower bounds on an operand's counts, for a batch of plans whose later decisions are open.

The rules are those of `machines.operands`. This file holds only what must be weakened, because an
open level or a host loop could still make it cheaper.
"""

from collections.abc import Sequence
from math import prod

from autosched.machines.operands import LeafPart, OperandCounts
from autosched.space.batch import PlanBatch
from autosched.space.footprints import footprint, is_dense
from autosched.space.geometry import Geometry
from autosched.space.summary import Buffer
from autosched.targets.alignment import contiguous
from autosched.targets.batched import Batched, anywhere, negated, where


class RelaxedCounts(OperandCounts):
    def __init__(self, buffer: Buffer, batch: PlanBatch) -> None:
        super().__init__(Geometry(buffer, batch))
        self._batch = batch

    @property
    def _are_zeros_sent(self) -> Batched:
        """Under a host loop, the kernel may clear the slots after all."""
        return False

    @property
    def _is_scattered(self) -> Batched:
        """An open level may still split the reduction, whose partials then start as zeros."""
        return super()._is_scattered if self._batch.is_whole or not self._starts_at_zero else False

    @property
    def _splits(self) -> list[Batched]:
        """An open level may still change their order, and one split costs no more than several."""
        splits = super()._splits
        return splits if self._batch.is_whole or not splits else [prod(splits)]

    def _whole_rows(self, n: int) -> Batched:
        """An open level may still make a unit's part so small that next to nothing is copied."""
        return (
            super()._whole_rows(n) if self._batch.is_whole else self.plan.summary.classes[n].extent
        )

    def _leaf_part(self, factors: Sequence[Sequence[Batched]]) -> LeafPart:
        buffer, batch = self.buffer, self._batch
        elements = footprint(buffer, batch.leaf)
        least = LeafPart(elements, elements * buffer.itemsize, True, elements, elements)
        if not (is_dense(buffer) and batch.has_units and anywhere(batch.has_no_host_loop)):
            return least
        if batch.is_whole:
            exact = super()._leaf_part(factors)
            if not anywhere(negated(batch.has_no_host_loop)):
                return exact
            pairs = zip(exact, least, strict=True)
            return LeafPart(*(where(batch.has_no_host_loop, *pair) for pair in pairs))
        # However its leaves divide it, a unit's part needs packing if it has gaps in a copy.
        assert buffer.host is not None
        axes = zip(
            buffer.host.strides, buffer.shape(batch.leaf), self.geometry.copy_strides, strict=True
        )
        in_memory = [axis[1:] for axis in sorted(axes, key=lambda axis: -abs(axis[0]))]
        has_gaps = batch.has_no_host_loop & (contiguous(in_memory)[0] > 0)
        return least._replace(is_direct=negated(has_gaps))
