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
    """The optional rewrites that the search may use."""
    factors: Annotated[Literal["any", "pow2"], AnyCase]
    """Whether a class may be cut by any factor, or by powers of two alone."""
    units: Annotated[
        dict[str, Annotated[tuple[Extent, ...], BeforeValidator(listed), Field(min_length=1)]],
        BeforeValidator(_units),
    ]
    """How many of a level may be used, such as {tasklet: [8, 16]}."""
    min_occupancy: Annotated[float, Field(ge=0, le=1)]
    """The least occupancy, as a share of the highest in the space."""
    split_floats: bool
    """If false, each float reduction stays on one leaf, and in one accumulator."""
    copy_tables: bool = False
    """If true, a large table of which a call reads little may be stored more than once."""
    pin: dict[str, Annotated[Literal["host", "device"], AnyCase]] = Field(default_factory=dict)
    """Ops that must be on the host or on the device, such as {op3: host}."""
