"""Short ways to describe a program, lower it and give it inputs."""

from typing import Any

from xdsl.dialects import func

from autosched.ir.dtypes import Array
from autosched.lowering.lower import lower
from autosched.reference.flow import uses_of
from autosched.reference.inputs import Draw, drawn
from autosched.schedule.schedule import Schedule, apply_schedule


def einsum(formula: str, dtype: str, resident: str = "", **sizes: int) -> dict[str, Any]:
    """Return the workload of an einsum. One of `i8` sums in `i32`."""
    accumulate = "i32" if dtype == "i8" else dtype
    workload = {"einsum": formula, "sizes": sizes, "dtype": dtype, "accumulate": accumulate}
    return workload | {"resident": resident.split()}


def lowered(function: func.FuncOp, schedule: Schedule) -> func.FuncOp:
    lower(function := apply_schedule(function, schedule))
    return function


def random_inputs(function: func.FuncOp) -> list[Array]:
    return drawn(function.args, uses_of(function), 0, Draw())
