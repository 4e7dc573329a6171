"""The sections of a config, as they are typed."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
)

from autosched.config.workload_section import Extent, WorkloadSection, listed
from autosched.documents import AnyCase, Section, lower_keys, problem
from autosched.errors import suggest


def _one_of(*words: str) -> BeforeValidator:
    def check(value: object) -> str:
        if (word := str(value).strip().lower()) not in words:
            raise problem(f"unknown value '{value}'; {suggest(word, words)}")
        return word

    return BeforeValidator(check)


def _units(value: Any) -> object:
    if not isinstance(value, dict):
        return {} if str(value).lower() == "any" else value
    return {
        key: counts for key, counts in lower_keys(value).items() if str(counts).lower() != "any"
    }


Seconds = Annotated[float, Field(gt=0)]


class Space(Section):
    """What a search may choose from. The defaults are those of `search_spaces/default.yaml`."""

    allow: Annotated[
        tuple[Annotated[str, _one_of("split_reduction", "pad", "share", "fuse")], ...],
        BeforeValidator(listed),
    ]
    factors: Annotated[Literal["any", "pow2"], AnyCase]
    units: Annotated[
        dict[str, Annotated[tuple[Extent, ...], BeforeValidator(listed), Field(min_length=1)]],
        BeforeValidator(_units),
    ]
    min_occupancy: Annotated[float, Field(ge=0, le=1)]
    split_floats: bool


class Search(Section):
    trials: Annotated[int, Field(ge=0)] = 64
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    jobs: Annotated[int, Field(ge=1)] = 1
    sampler: Annotated[str, _one_of("auto", "tpe", "random", "exhaustive")] = "auto"
    timeout: Seconds | None = None
    trial_timeout: Seconds | None = None


def _objective(value: object) -> str:
    if str(value).strip().lower() != "wall":
        raise problem(f"this version has only the objective 'wall', not '{value}'")
    return "wall"


class Sections(Section):
    workload: WorkloadSection
    target: Any = "upmem-rank"
    space: Any = "default"
    objective: Annotated[str, BeforeValidator(_objective)] = "wall"
    search: Search = Search()
    compare: dict[str, str] = Field(default_factory=dict[str, str])
    output: str | None = None
