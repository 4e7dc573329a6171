"""The sections of a config, as they are typed."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    WrapValidator,
    field_validator,
)

from autosched.config.workload_section import Extent, WorkloadSection, listed
from autosched.documents import AnyCase, PathText, Section, lower_keys, problem
from autosched.errors import suggest
from autosched.targets.target import Size

REWRITES = ("split_reduction", "pad", "share", "fuse", "unroll", "narrow", "host")
SAMPLERS = ("auto", "tpe", "random", "exhaustive")


def _word(value: object, words: tuple[str, ...]) -> str:
    if (word := str(value).strip().lower()) not in words:
        raise problem(f"unknown value '{value}'; {suggest(word, words)}")
    return word


def _one_of(*words: str) -> BeforeValidator:
    return BeforeValidator(lambda value: _word(value, words))


def _units(value: Any) -> object:
    if not isinstance(value, dict):
        return {} if str(value).lower() == "any" else value
    return {
        key: counts for key, counts in lower_keys(value).items() if str(counts).lower() != "any"
    }


def _paths(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


Seconds = Annotated[float, Field(gt=0)]


class Space(Section):
    """What a search may choose from. The defaults are those of `search_spaces/default.yaml`."""

    allow: Annotated[
        tuple[Annotated[str, _one_of(*REWRITES)], ...],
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


class Search(Section):
    trials: Annotated[int, Field(ge=0)] = 64
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    jobs: Annotated[int, Field(ge=1)] = 1
    sampler: Annotated[str, _one_of(*SAMPLERS)] = "auto"
    timeout: Seconds | None = None
    trial_timeout: Seconds | None = None
    trial_memory: Annotated[Size, Field(gt=0)] | None = None
    start_from: Annotated[tuple[PathText, ...], BeforeValidator(_paths)] = ()
    """The folders of earlier runs, whose winners are tried first."""


class CommandSection(Section):
    command: Annotated[tuple[PathText, ...], Field(min_length=1)]
    """A program and its arguments. No shell reads them."""
    folder: PathText = "."
    """Where it runs, from the config's folder."""

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, value: object) -> object:
        if isinstance(value, str):
            raise problem("expected a list, such as [./simulate, '{lowered}']")
        for word in value if isinstance(value, list) else ():
            if isinstance(word, dict):
                raise problem("put an argument with braces in quotes, such as '{lowered}'")
        return [str(word) for word in value] if isinstance(value, list | tuple) else value


def _objective(value: object, _: object) -> object:
    if isinstance(value, dict | CommandSection):
        return CommandSection.model_validate(value)
    return _word(value, ("wall", "device", "both"))


class Sections(Section):
    workload: WorkloadSection
    target: Any = "upmem-rank"
    space: Any = "default"
    objective: Annotated[
        Literal["wall", "device", "both"] | CommandSection, WrapValidator(_objective)
    ] = "wall"
    verify: bool = True
    search: Search = Search()
    compare: dict[str, PathText] = Field(default_factory=dict[str, str])
    output: PathText | None = None
