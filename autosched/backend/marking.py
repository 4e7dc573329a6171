"""Marking a program with the mean counts of one call, which hold for any schedule and target."""

from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.dialects import func, scf
from xdsl.ir import Operation

from autosched.backend.counter import Probe
from autosched.backend.executable import Executable, copied_if_written
from autosched.ir.analysis.loops import Loop, ancestors, trips, var_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import (
    CONTROL_FLOW,
    StepCounter,
    Tally,
    is_counted,
    mark_share,
    mark_steps,
    marked_share,
)
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.trips import (
    COUNTED_TRIPS,
    GUESSED_TRIPS,
    DataLoop,
    ends_by_data,
    known_trips,
    mark_busiest_blocks,
    mark_trips,
)
from autosched.ir.dtypes import Array
from autosched.lowering.lower import lower
from autosched.schedule.on_host import OnHost


def mark_control_flow(
    function: func.FuncOp, arguments: Sequence[Array], are_generated: bool = False
) -> bool:
    """Mark the branches and the data-dependent loops that have no counts yet.

    A loop gets its mean trips, and those of its busiest neighbouring rows. Trips on inputs that
    `are_generated` remain a guess. Return whether there was any to mark.
    """

    def is_open(op: Operation) -> bool:
        if isinstance(op, scf.IfOp):
            return marked_share(op) is None and is_counted(op)
        is_unknown = ends_by_data(op) and known_trips(op) is None
        return is_unknown and (is_counted(op) or not are_generated)

    with read_only():
        ops = list(filter(is_open, CONTROL_FLOW.within(function)))
    for op, tally in _tallies(function, dict.fromkeys(ops), arguments).items():
        if isinstance(op, scf.IfOp):
            if (share := tally.mean) is not None:
                mark_share(op, share)
            continue
        mark_trips(op, tally.mean or 0, GUESSED_TRIPS if are_generated else COUNTED_TRIPS)
        if len(rows := tally.total[0]) > 1:
            sizes = (1 << bits for bits in range(len(rows).bit_length()))
            blocks = (np.add.reduceat(rows, np.arange(0, len(rows), size)) for size in sizes)
            mark_busiest_blocks(op, [int(block.max()) for block in blocks])
    return bool(ops)


def mark_routines(
    function: func.FuncOp, counters: Mapping[Operation, StepCounter], arguments: Sequence[Array]
) -> None:
    """Mark each of these ops with the mean steps of its library routine."""
    for op, tally in _tallies(function, counters, arguments).items():
        if (mean := tally.mean) is not None:
            mark_steps(op, mean)


def _tallies(
    function: func.FuncOp,
    counters: Mapping[Operation, StepCounter | None],
    arguments: Sequence[Array],
) -> dict[Operation, Tally]:
    """Run a copy with every compute on the host, where no operand is replicated."""
    if not counters:
        return {}
    copy = function.clone()
    copies = dict(zip(ops_in(function), ops_in(copy), strict=True))
    for compute in computes_in(copy).values():
        OnHost().rewrite(compute)
    lower(copy)
    probes = {
        copies[op]: _by_row(copies[op]) if isinstance(op, DataLoop) else Probe(steps=steps)
        for op, steps in counters.items()
    }
    executable, arguments = Executable(copy, 0, probes), copied_if_written(copy, arguments)
    executable.setup(arguments)
    executable(arguments)
    tallies = executable.tallies
    return {op: tallies[copies[op]] for op in counters}


def _by_row(loop: Operation) -> Probe:
    """Count each iteration of the loop's compute by itself, if the compute has one dimension."""
    rows: list[Loop] = []
    for outer in ancestors(loop):
        if isinstance(outer, Loop) and trips(outer) > 1:
            rows.append(outer)
        if is_on_host(outer) and len(rows) == 1:
            return Probe((var_of(rows[0]),))
    return Probe()
