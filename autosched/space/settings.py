"""The `space` section of a config, as it is typed."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from autosched.documents import AnyCase, Section, listed, lower_keys, one_of
from autosched.passes.unsupported import MAX_ELEMENTS

REWRITES = ("split_reduction", "pad", "share", "fuse", "unroll", "narrow", "host")


Extent = Annotated[int, Field(gt=0, le=MAX_ELEMENTS)]


def _units(value: Any) -> object:
    if not isinstance(value, dict):
        return {} if str(value).lower() == "any" else value
    return {
        key: counts for key, counts in lower_keys(value).items() if str(counts).lower() != "any"
    }


class Space(Section):
    """What a search may choose from. The defaults are those of `search_spaces/default.yaml`."""

    allow: Annotated[
        tuple[Annotated[str, one_of(*REWRITES)], ...],
        BeforeValidator(listed),
    ]
    factors: Annotated[Literal["any", "pow2"], AnyCase]
    units: Annotated[
        dict[str, Annotated[tuple[Extent, ...], BeforeValidator(listed), Field(min_length=1)]],
        BeforeValidator(_units),
    ]
    min_occupancy: Annotated[float, Field(ge=0, le=1)]
    split_floats: bool
    pin: dict[str, Annotated[Literal["host", "device"], AnyCase]] = Field(default_factory=dict)
    """The side of each compute, by its name, that is not left to the search."""
