"""The cost constants of a target: how a family declares them, and how a target file gives them."""

from collections.abc import Mapping
from math import inf
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, model_validator

from autosched.documents import Section, lower_keys, problem

Values = Mapping[str, float]
"""The value of every constant of a family."""


class ConstantRule(NamedTuple):
    """How a family declares one of its constants."""

    default: float
    """The value that stands in where a target leaves it out."""
    is_required: bool = False
    is_implied: bool = False
    """Whether a target that leaves it out has it in another one, so that nothing is missing."""
    is_per_bit: bool = False
    """Whether it is paid for each bit of an operand, and so holds for the measured widths only."""
    is_fitted: Literal["always", "if missing", "never"] = "always"
    """Whether `calibrate` may change it. Those that say what a cycle is are kept."""


OF_ENERGY = ConstantRule(0, is_fitted="never")
"""The rule of a power or an energy. A target gives all of those, or none."""


HOST: Mapping[str, float] = {
    "host_cores": 8,
    "host_i8_gops": 160,
    "host_i8_gemm_gops": 0,
    "host_i16_gops": 80,
    "host_i32_gops": 20,
    "host_i64_gops": 8,
    "host_f32_gops": 50,
    "host_f64_gops": 25,
    "host_math_gops": 1,
    "host_lookup_gops": 0.1,
    "host_memory_gbps": 30,
    "host_cache_gbps": 150,
    "host_cache_mib": 2,
    "host_start_us": 1,
}
"""The constants of computes on the host. These values describe one socket of a small server."""


SHARED_CONSTANTS: Mapping[str, ConstantRule] = {
    "host_op_ns": ConstantRule(0),
    "host_miss_ns": ConstantRule(0),
    "host_copy_gbps": ConstantRule(inf),
    **{name: ConstantRule(value, is_fitted="never") for name, value in HOST.items()},
    "host_busy_watts": OF_ENERGY,
    "host_waiting_watts": OF_ENERGY,
}
"""Every family has these."""


def is_rate(name: str) -> bool:
    """Whether times are divided by a constant, as its unit tells."""
    return name.endswith(("_mhz", "_gops", "_gbps", "_cores", "_width"))


def is_of_energy(name: str) -> bool:
    """Whether a constant is a power or an energy, as its unit tells. No time rests on those."""
    return name.endswith(("_watts", "_pj"))


class Constant(Section):
    value: Annotated[float, Field(ge=0, le=1e12)]
    """The constant, in the unit that its name gives."""
    source: str = "given without a source"
    """Where it comes from."""
    measured: bool = False
    """Whether a measurement on hardware backs it."""
    counted: bool = False
    """Whether it was counted in compiler output. One neither counted nor measured is assumed."""
    up_to: Annotated[int, Field(ge=1)] | None = None
    """The widest operands that were measured, in bits."""

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, data: object) -> object:
        return {"value": data} if isinstance(data, str | int | float) else data


def _by_name(data: Any) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise problem("expected a mapping of constants, such as {clock_mhz: 350}")
    return lower_keys(data)


Costs = Annotated[dict[str, Constant], BeforeValidator(_by_name)]
