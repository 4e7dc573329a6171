"""The constants of the device model, as a target file gives them.

A *unit* owns a memory (a DPU). A *group* is the units that the host reaches in one transfer
(a rank). `docs/device_model.md` gives the formulas in which the constants stand.
"""

from collections.abc import Mapping
from math import inf
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from autosched.documents import Section, lower_keys, problem
from autosched.errors import suggest

_REQUIRED = ("clock_mhz", "scatter_unit_gbps", "gather_unit_gbps")
_FLOAT_OPS = ("add", "multiply", "divide", "math")

HOST: Mapping[str, float] = {
    "host_cores": 8,
    "host_i8_gops": 160,
    "host_i16_gops": 80,
    "host_i32_gops": 20,
    "host_i64_gops": 8,
    "host_f32_gops": 50,
    "host_f64_gops": 25,
    "host_math_gops": 1,
    "host_memory_gbps": 30,
    "host_cache_gbps": 150,
    "host_cache_mib": 2,
    "host_start_us": 1,
}
"""The constants of computes on the host. These values describe one socket of a small server."""

NEUTRAL: Mapping[str, float] = {
    "clock_mhz": inf,
    "issue_interval": 1,
    "issue_width": inf,
    "launch_us": 0,
    "launch_group_us": 0,
    "reload_us": 0,
    "loop_cycles": 1,
    "pointer_cycles": 0,
    "outer_loop_cycles": 0,
    "access_cycles": 1,
    "integer_cycles": 1,
    "multiply_cycles": 1,
    "multiply_bit_cycles": 0,
    "multiply_i8_cycles": 1,
    "multiply_i16_cycles": 1,
    "multiply_i64_cycles": 0,
    "divide_cycles": 1,
    "divide_i64_cycles": 1,
    **{f"{dtype}_{op}_cycles": 1 for dtype in ("f32", "f64") for op in _FLOAT_OPS},
    "half_conversion_cycles": 0,
    "barrier_cycles": 0,
    "dma_issue_cycles": 0,
    "dma_read_cycles": 0,
    "dma_write_cycles": 0,
    "dma_latency_cycles": 0,
    "dma_byte_cycles": 0,
    "dma_exposed": 0,
    **{
        f"{direction}_{name}": inf if name.endswith("gbps") else 0
        for direction in ("scatter", "gather")
        for name in ("us", "group_us", "unit_gbps", "contention", "group_gbps", "host_gbps")
    },
    "broadcast_group_gbps": inf,
    "host_op_ns": 0,
    "host_miss_ns": 0,
    "host_copy_gbps": inf,
    **HOST,
}
"""Every constant, and the value that stands in where a target leaves it out."""


def is_rate(name: str) -> bool:
    """Whether times are divided by a constant."""
    return NEUTRAL[name] == inf or name.endswith(("_gops", "_gbps", "_cores"))


class Constant(Section):
    value: Annotated[float, Field(ge=0, le=1e12)]
    source: str = "given without a source"
    measured: bool = False
    """Whether a measurement on hardware backs it."""
    counted: bool = False
    """Whether it was counted in compiler output. One that is neither is assumed."""
    up_to: Annotated[int, Field(ge=1)] | None = None
    """The widest operands that were measured, in bits."""

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, data: object) -> object:
        return {"value": data} if isinstance(data, str | int | float) else data


def _known(data: Any) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise problem("expected a mapping of constants, such as {clock_mhz: 350}")
    constants = lower_keys(data)
    for name in constants:
        if name not in NEUTRAL:
            raise problem(f"unknown constant; {suggest(name, NEUTRAL)}", name)
    return constants


def _usable(constants: dict[str, Constant]) -> dict[str, Constant]:
    if missing := [name for name in _REQUIRED if name not in constants]:
        raise problem(f"these constants are required: {', '.join(missing)}")
    for name, constant in constants.items():
        if is_rate(name) and constant.value < 1e-9:
            raise problem("expected a value above 0", name)
    return constants


Costs = Annotated[dict[str, Constant], BeforeValidator(_known), AfterValidator(_usable)]


def values_of(costs: Costs) -> dict[str, float]:
    """A target with no constant for a 16-bit multiply prices it as a call of 16 steps."""
    values = {**NEUTRAL, **{name: constant.value for name, constant in costs.items()}}
    if "multiply_i16_cycles" not in costs:
        values["multiply_i16_cycles"] = (
            values["multiply_cycles"] + 16 * values["multiply_bit_cycles"]
        )
    return values


Values = Mapping[str, float]
