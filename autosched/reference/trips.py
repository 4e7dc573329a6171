"""Counting, on given inputs, the trips of the data-dependent loops."""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Block, Operation

from autosched.ir.analysis.expr import Var, dot, exprs
from autosched.ir.analysis.loops import ancestors, perfect_nest, var_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.trips import ends_by_data, mark_busiest_blocks, mark_trips, marked_trips
from autosched.ir.dtypes import Array, row_major
from autosched.reference.evaluate import Interpreter

_MOST_PLACES = 1 << 22


def measure_trips(function: func.FuncOp, arguments: Sequence[Array], leaves: int) -> None:
    """Mark each such loop whose trips nobody has stated.

    The iterations of its compute are dealt to `leaves` in equal blocks, and the block that takes
    the most trips counts.
    """
    loops = [op for op in function.walk() if ends_by_data(op) and marked_trips(op) is None]
    if not loops:
        return
    counter = _TripCounter(loops)
    counter.call(function, arguments)
    for loop, tally in counter.tallies.items():
        size = -(-len(tally.trips) // leaves)
        trips, runs = _blocks(tally.trips, size), _blocks(tally.runs, size)
        mark_trips(loop, trips.max() / max(runs[trips.argmax()], 1))
        if tally.grain == 1 and sum(var.extent > 1 for var in tally.around) == 1:
            sizes = (1 << bits for bits in range(size.bit_length()))
            mark_busiest_blocks(loop, [int(_blocks(tally.trips, n).max()) for n in sizes])


def _blocks(counts: Array, size: int) -> Array:
    return np.add.reduceat(counts, np.arange(0, len(counts), size))


class _Tally:
    """How often a loop starts and repeats, in each iteration of its compute."""

    def __init__(self, loop: Operation) -> None:
        self.around: list[Var] = []
        for compute in (op for op in ancestors(loop) if isinstance(op, ComputeOp)):
            self.around = [*compute.dims, *map(var_of, perfect_nest(compute.kernel))]
        extents = tuple(var.extent for var in self.around)
        self.grain = -(-prod(extents) // _MOST_PLACES)
        """How many neighbouring iterations are counted together."""
        self.place = dot(exprs(self.around), row_major(extents))
        self.runs, self.trips = np.zeros((2, -(-prod(extents) // self.grain)), np.int64)


class _TripCounter(Interpreter):
    def __init__(self, loops: Sequence[Operation]) -> None:
        super().__init__()
        self.tallies = {loop: _Tally(loop) for loop in loops}

    def execute(self, op: Operation) -> None:
        if tally := self.tallies.get(op):
            self._count(tally, tally.runs)
        super().execute(op)

    def run(self, block: Block) -> None:
        if (op := block.parent_op()) is not None and (tally := self.tallies.get(op)):
            self._count(tally, tally.trips)
        super().run(block)

    def _count(self, tally: _Tally, counts: Array) -> None:
        places = np.broadcast_to(self.index(tally.place) // tally.grain, self.lanes)
        np.add.at(counts, places[np.broadcast_to(self.mask, self.lanes)], 1)
