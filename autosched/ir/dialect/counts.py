"""What data decides of a program's work, and the counts of it from one call."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, f64, i64
from xdsl.ir import Operation

from autosched.ir.analysis.loops import Loop
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.provenance import is_from_data
from autosched.ir.dialect.trips import COUNTED_TRIPS, DataLoop, ends_by_data, marked_trips
from autosched.ir.dtypes import Array

STEPS = "cnm.steps"
"""On an op that a library routine runs: the routine's mean steps on the user's inputs."""
TAKEN = "cnm.taken"
"""On a branch: the share of its executions that took the first side, in a run on data."""

CONTROL_FLOW = Kinds(scf.ForOp | scf.WhileOp | scf.IfOp)
_LOOPS = Kinds(Loop | DataLoop)

StepCounter = Callable[..., Array]
"""From arrays of an op's operands, it gives the steps that the op takes for each element."""


class Tally(NamedTuple):
    """The counts of one op. In a kernel, they have a row for each launch and a column for each
    leaf."""

    starts: Array
    """How often the op was reached."""
    total: Array
    """The trips of a loop, the times that a branch took its first side, or a routine's steps."""

    @property
    def mean(self) -> float | None:
        """The count of one start, or None if the op was never reached."""
        starts = int(self.starts.sum())
        return int(self.total.sum()) / starts if starts else None

    def means(self, otherwise: float) -> Array:
        """Return each leaf's count of one start, or `otherwise` where it never reached the op."""
        return np.where(self.starts > 0, self.total / np.maximum(self.starts, 1), otherwise)


Tallies = Mapping[Operation, Tally]


def is_counted(op: Operation) -> bool:
    """Whether data decides a loop's trips or a branch's side, and nothing overrides the count.

    Stated trips do. So does a guess for an `scf.for` without the user's inputs, since generated
    bounds are kept small, and say nothing about real ones.
    A branch around a loop is counted even on indices, since its longer side may be far off.
    """
    if isinstance(op, scf.IfOp):
        return bool(_LOOPS.within(op)) or is_from_data(op)
    has_real_bounds = isinstance(op, scf.WhileOp) or COUNTED_TRIPS in op.attributes
    return has_real_bounds and has_open_trips(op)


def has_open_trips(op: Operation) -> bool:
    """Whether an op is a data-dependent loop whose trips the user has not stated."""
    return ends_by_data(op) and marked_trips(op) is None


def marked_steps(op: Operation) -> int | None:
    mark = op.attributes.get(STEPS)
    return min(max(mark.value.data, 0), 64) if isinstance(mark, IntegerAttr) else None


def mark_steps(op: Operation, steps: float) -> None:
    op.attributes[STEPS] = IntegerAttr(round(steps), i64)


def marked_share(branch: Operation) -> float | None:
    mark = branch.attributes.get(TAKEN)
    return mark.value.data if isinstance(mark, FloatAttr) and 0 <= mark.value.data <= 1 else None


def mark_share(branch: Operation, share: float) -> None:
    branch.attributes[TAKEN] = FloatAttr(share, f64)
