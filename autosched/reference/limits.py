"""Refusing at once the programs whose reference would not end within hours."""

from collections.abc import Callable
from math import prod

from xdsl.ir import Operation

from autosched.errors import InputError
from autosched.ir.analysis.loops import Loop, children, trips
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.text.mlir import error_at

MAX_STEPS = 10**8
"""The trips of a loop nest that must run one after another."""
MAX_WHILE_TRIPS = 10**6
"""The trips of an `scf.while`, which may never end."""
MAX_ITERATIONS = 10**12
"""All trips of a loop nest, where a sum of products counts as its largest operand."""


class TooLong(InputError):
    """The sizes of a program are beyond what the reference can run."""


def too_many_steps(loop: Operation, steps: int) -> InputError:
    return error_at(
        loop,
        f"its body runs {steps:,} times in sequence, and the limit is {MAX_STEPS:,}; "
        "use smaller sizes",
    )


def endless(loop: Operation) -> InputError:
    return error_at(loop, f"it has not ended after {MAX_WHILE_TRIPS:,} trips on these inputs")


def check_trips(
    scope: Operation,
    runs_at_once: Callable[[Loop], bool],
    reuse: Callable[[ComputeOp], int],
    steps: int = 1,
    iterations: float = 1,
) -> None:
    """Raise TooLong at the first loop that takes its nest to a limit."""
    if isinstance(scope, ComputeOp):
        iterations *= prod(scope.hierarchy) / reuse(scope)
    elif isinstance(scope, Loop):
        iterations *= trips(scope)
        steps *= 1 if runs_at_once(scope) else trips(scope)
    if steps > MAX_STEPS:
        raise TooLong(str(too_many_steps(scope, steps)))
    if iterations >= MAX_ITERATIONS:
        raise TooLong(str(error_at(scope, "its body runs 10^12 times or more; use smaller sizes")))
    for op in children(scope):
        if op.regions:
            check_trips(op, runs_at_once, reuse, steps, iterations)
