"""Values that are computed for many leaves and iterations at once.

A *lane* is a variable that is vectorized: a workgroup dimension, or a loop that runs at once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autosched.ir.analysis.expr import Var
from autosched.ir.dtypes import Array, Shape

Frame = dict[object, Any]
"""The state of a call: the storage of memrefs, the counters of loops, and computed values."""
Getter = Callable[[Frame], Array]
Action = Callable[[Frame], object]
Lanes = tuple[Var, ...]


def extents(lanes: Iterable[Var]) -> Shape:
    return tuple(lane.extent for lane in lanes)


@dataclass(frozen=True)
class LaneValue:
    """An array with one axis for each lane that it depends on."""

    lanes: Lanes
    get: Getter

    @staticmethod
    def constant(array: Array) -> "LaneValue":
        return LaneValue((), lambda _: array)

    def aligned(self, lanes: Sequence[Var]) -> Getter:
        """With its axes in the order of `lanes`, and of size 1 where it has none."""
        get = self.get
        if tuple(lanes) == self.lanes or not self.lanes:
            return get
        order = [self.lanes.index(lane) for lane in lanes if lane in self.lanes]
        spread = tuple(slice(None) if lane in self.lanes else None for lane in lanes)
        return lambda frame: get(frame).transpose(order)[spread]

    def broadcast(self, lanes: Sequence[Var]) -> Getter:
        get, shape = self.aligned(lanes), extents(lanes)
        if len(lanes) == len(self.lanes):
            return get
        return lambda frame: np.broadcast_to(get(frame), shape)


def union(values: Iterable[LaneValue]) -> Lanes:
    """All lanes of some values, in the order of the value that has most."""
    ordered = sorted(values, key=lambda value: -len(value.lanes))
    return tuple(dict.fromkeys(lane for value in ordered for lane in value.lanes))


def combine(function: Callable[..., Any], *values: LaneValue) -> LaneValue:
    """An elementwise function of values, computed whenever it is asked for."""
    lanes = union(values)
    getters = [value.aligned(lanes) for value in values]
    return LaneValue(lanes, lambda frame: np.asarray(function(*[get(frame) for get in getters])))


def computed(function: Callable[..., Any], *values: LaneValue) -> LaneValue:
    """As `combine`, but a ufunc writes into the array that it made the last time."""
    lanes, slot = union(values), object()
    if not (lanes and isinstance(function, np.ufunc)):
        return combine(function, *values)
    getters = [value.aligned(lanes) for value in values]

    def get(frame: Frame) -> Array:
        frame[slot] = function(*[get(frame) for get in getters], out=frame.get(slot))
        return frame[slot]

    return LaneValue(lanes, get)


def run_all(actions: Sequence[Action]) -> Action:
    def run(frame: Frame) -> None:
        for action in actions:
            action(frame)

    return actions[0] if len(actions) == 1 else run
