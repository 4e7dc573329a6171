"""Counting what data decides, for all leaves at once, while a call runs."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from autosched.backend.elements import Scope
from autosched.backend.memory import Place
from autosched.backend.values import Action, Frame, Lanes, LaneValue, extents, union
from autosched.ir.analysis.expr import dot, exprs
from autosched.ir.dialect.counts import StepCounter, Tallies, Tally
from autosched.ir.dtypes import Array, row_major

_COUNT = np.dtype(np.int64)
_BLOCK_ELEMENTS = 1 << 18
"""Amounts are computed and summed in blocks of this size, which stay in the cache."""


class Probe(NamedTuple):
    """The request to count a loop's trips, a branch's sides or a routine's steps."""

    leaves: Lanes = ()
    """Each point of these variables gets a count of its own."""
    steps: StepCounter | None = None


class OpCounter:
    """It makes the actions that count, and holds the counts of the last call."""

    def __init__(self, probes: Mapping[Operation, Probe]) -> None:
        self.probes = probes
        self._rows: dict[Operation, list[Array]] = {}

    def start(self, op: Operation, scope: Scope) -> list[Action]:
        """Count that the active lanes reach an op."""
        return self._add(op, 0, scope, _one, ())

    def add(
        self, op: Operation, scope: Scope, amount: Callable[..., Array], *values: LaneValue
    ) -> list[Action]:
        """Add an elementwise function of some values to an op's total, in the active lanes."""
        return self._add(op, 1, scope, amount, values)

    def add_trip(self, loop: Operation, scope: Scope) -> list[Action]:
        return self.add(loop, scope, _one)

    def end_of(self, launch: Operation) -> list[Action]:
        """Close a row of counts. Each execution of a launch has a slowest unit of its own."""
        inside = [op for op in self.probes if launch.is_ancestor(op)]

        def close(frame: Frame) -> None:
            for op in inside:
                self._rows[op].append(frame[self, op].copy())
                frame[self, op].fill(0)

        return [close] if inside else []

    def reset(self, frame: Frame) -> None:
        for op, probe in self.probes.items():
            self._rows[op] = []
            frame[self, op] = np.zeros((2, prod(extents(probe.leaves))), _COUNT)

    def tallies(self, frame: Frame) -> Tallies:
        return {
            op: Tally(*np.stack(rows or [frame[self, op]], 1)) for op, rows in self._rows.items()
        }

    def _add(
        self,
        op: Operation,
        field: int,
        scope: Scope,
        amount: Callable[..., Array],
        values: Sequence[LaneValue],
    ) -> list[Action]:
        if op not in self.probes:
            return []
        if scope.mask is not None:
            amount, values = _masked(amount), (scope.mask, *values)
        leaves = self.probes[op].leaves
        address = dot(exprs(leaves), row_major(extents(leaves))) + field * prod(extents(leaves))
        address = address.substitute(scope.variables)
        kept = tuple(lane for lane in scope.lanes if lane in address.vars)
        target = Place((self, op), _COUNT, address, kept).view(kept).get
        summed = [lane for lane in union(values) if lane not in kept]
        repeats = prod(lane.extent for lane in scope.lanes if lane not in (*kept, *summed))
        getters = [value.aligned((*kept, *summed)) for value in values]

        def count(frame: Frame) -> None:
            arrays = [np.asarray(get(frame)) for get in getters]
            counts = target(frame)
            counts += repeats * _summed(amount, arrays, len(kept))

        return [count]


def _one() -> Array:
    return np.asarray(1)


def _masked(amount: Callable[..., Array]) -> Callable[..., Array]:
    return lambda mask, *values: amount(*values) * mask


def _summed(amount: Callable[..., Array], arrays: Sequence[Array], kept: int) -> Array:
    """Sum an elementwise function of arrays over all but their first `kept` axes."""
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    if prod(shape) <= _BLOCK_ELEMENTS:
        amounts = np.asarray(amount(*arrays))
        dtype = np.int32 if amounts.itemsize == 1 else _COUNT  # That is twice as fast.
        return np.asarray(amounts.sum(tuple(range(kept, len(shape))), dtype), _COUNT)
    axis = next(axis for axis, extent in enumerate(shape) if extent > 1)
    width = max(_BLOCK_ELEMENTS // prod(shape[axis + 1 :]), 1)
    parts: list[Array] = []
    for start in range(0, shape[axis], width):
        block = (*[slice(None)] * axis, slice(start, start + width))
        blocks = [x[block] if x.ndim and x.shape[axis] > 1 else x for x in arrays]
        parts.append(_summed(amount, blocks, kept))
    return np.concatenate(parts, axis) if axis < kept else np.sum(parts, 0)
