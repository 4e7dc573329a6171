"""What an update of a shared output takes beyond its own instructions."""

from collections.abc import Hashable

from xdsl.ir import Operation

from autosched.ir.dialect.accumulation import accumulation_of
from autosched.machines.upmem.constants import LOCK_INSTRUCTIONS
from autosched.machines.upmem.layout import executed
from autosched.machines.upmem.layout.instructions import instructions_of
from autosched.targets.statements import Statement

_HELD_INSTRUCTIONS = 4
"""Taking a lock, the load, the store, and giving the lock back."""


def locking(store: Operation, loops: frozenset[Hashable]) -> Statement:
    """Return the statement of one lock. It counts each instruction under it as a conflict."""
    accumulation = accumulation_of(store)
    assert accumulation is not None
    costs = (item for step in accumulation.steps for item in instructions_of(step).items())
    held = _HELD_INSTRUCTIONS + sum(count * _length_of(name) for name, count in costs)
    return Statement({"lock_cycles": 1, "lock_conflicts": held}, loops, size=LOCK_INSTRUCTIONS)


def _length_of(constant: str) -> float:
    is_float = constant.startswith(("f32_", "f64_"))
    return executed.instructions_in(constant.removesuffix("_cycles")) if is_float else 1
