"""Reaching elements: as a strided view where the address is linear, or else by index arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autosched.backend.values import Action, Frame, Lanes, LaneValue, extents
from autosched.ir.analysis.expr import Expr, Var, digit_in
from autosched.ir.dtypes import Array

_LONGEST_PACKED_RUN = 1024


@dataclass(frozen=True)
class Place:
    """For each point of some lanes, an element of a flat array that the frame holds."""

    storage: object
    dtype: np.dtype[Any]
    address: Expr
    lanes: Lanes
    """Those that the address moves with. Its other variables are in the frame."""

    @property
    def is_strided(self) -> bool:
        return self.address.bounded and all(self.address.stride(v) is not None for v in self.lanes)

    def view(self, lanes: Sequence[Var] | None = None, packed: int = 1) -> LaneValue:
        """A strided view. With `packed`, an element is a run of that many."""
        lanes = tuple(self.in_memory_order() if lanes is None else lanes)
        size, storage, shape = self.dtype.itemsize, self.storage, extents(lanes)
        dtype = self.dtype if packed == 1 else np.dtype((np.void, size * packed))
        strides = [self.address.terms.get(lane, 0) * size for lane in lanes]
        start = self.address.substitute(dict.fromkeys(self.lanes, Expr())) * size

        def get(frame: Frame) -> Array:
            offset = start.evaluate(frame.__getitem__)
            return np.ndarray(shape, dtype, frame[storage], offset, strides)

        return LaneValue(lanes, get)

    def in_memory_order(self) -> list[Var]:
        return sorted(self.lanes, key=lambda lane: -abs(self.address.terms.get(lane, 0)))

    def substitute(self, lane: Var, parts: Lanes, value: Expr) -> "Place":
        address = self.address.substitute({lane: value})
        lanes = (other for other in (*self.lanes, *parts) if other in address.vars)
        return Place(self.storage, self.dtype, address, tuple(lanes))


def strided_copy(source: Place, target: Place) -> Action | None:
    """One `copyto` for all lanes of the target, unless an address has no strides."""
    while found := digit_in(source.address, source.lanes) or digit_in(target.address, target.lanes):
        lane, base = found
        outer = Var.below((lane, "outer"), lane.extent // base)
        inner = Var.below((lane, "inner"), base)
        value = outer.expr * base + inner.expr
        source, target = (
            place.substitute(lane, (outer, inner), value) for place in (source, target)
        )
    if not (source.is_strided and target.is_strided):
        return None
    lanes, run = target.in_memory_order(), 1
    # numpy pays for each row of a copy. Short rows go faster as single, wide elements.
    packed = list(lanes)
    while packed and source.address.stride(packed[-1]) == target.address.stride(packed[-1]) == run:
        run *= packed.pop().extent
    if run * target.dtype.itemsize <= _LONGEST_PACKED_RUN:
        lanes = packed
    else:
        run = 1
    read, write = source.view(lanes, run).get, target.view(lanes, run).get
    return lambda frame: np.copyto(write(frame), read(frame))


def gather(storage: object, address: LaneValue) -> LaneValue:
    """Addresses that a mask switches off may lie outside the storage."""
    get = address.get
    return LaneValue(
        address.lanes, lambda frame: np.asarray(frame[storage].take(get(frame), mode="clip"))
    )
