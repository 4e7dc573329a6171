"""The instructions of a kernel, as a function of the sizes that a plan gives its classes."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.dialects.linalg.ops import FillOp

from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, var_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import users_of
from autosched.ir.scalars import constant_of
from autosched.targets.instructions import (
    Place,
    instructions_of,
    longest_axis,
    placed,
    stays_in_register,
    trips_of,
)


class Work(NamedTuple):
    """A cost constant that is paid `times` in each iteration over some classes."""

    classes: tuple[int, ...]
    once_a_tile: int | None
    """The class for which it is paid once a staged tile, and not in each iteration."""
    name: str
    amount: float
    times: float


def work_of(compute: ComputeOp, number: Mapping[Var, int]) -> tuple[Work, ...]:
    """`number` gives the class of each dimension and loop."""
    dims, longest = tuple(range(len(compute.dims))), longest_axis(compute.kernel)
    found: Counter[tuple[tuple[int, ...], int | None, str, float, float]] = Counter()
    found[dims, None, "loop_cycles", 1, 1] += 1
    for op, place in placed(compute.kernel, Place(), longest):
        classes, times = list(dims), 1.0
        for loop in place.loops:
            if isinstance(loop, Loop):
                classes.append(number[var_of(loop)])
            elif isinstance(loop, scf.ForOp):
                times *= trips_of(loop, longest)[0]
        is_still = isinstance(op, Load | Store) and stays_in_register(op, place)
        tiled = classes[-1] if is_still and isinstance(place.loops[-1], Loop) else None
        for name, amount in instructions_of(op, None).items():
            found[tuple(classes), tiled, name, amount, times] += 1
    return tuple(Work(*key[:4], key[4] * count) for key, count in found.items())


def starts_at_zero(operand: Operand) -> bool:
    """Whether the host fills an output with zeros, which the device can do by itself."""
    fills = (op for op in users_of(operand.window.root) if isinstance(op, FillOp))
    values = (constant_of(fill.inputs[0]) for fill in fills)
    return any(value is not None and not value.any() for value in values)
