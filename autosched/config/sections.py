"""The sections of a config, as they are typed."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    WrapValidator,
    field_validator,
)

from autosched.config.workload_section import WorkloadSection
from autosched.documents import PathText, Section, known_word, one_of, problem
from autosched.targets.target import DEFAULT_TARGET, Size

SAMPLERS = ("auto", "tpe", "random", "exhaustive")


def _paths(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


_Timeout = Annotated[float, Field(gt=0)]


class Search(Section):
    trials: Annotated[int, Field(ge=0)] = 64
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    jobs: Annotated[int, Field(ge=1)] = 1
    sampler: Annotated[str, one_of(*SAMPLERS)] = "auto"
    timeout: _Timeout | None = None
    trial_timeout: _Timeout | None = None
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
    return known_word(value, ("wall", "device", "both"))


class Sections(Section):
    workload: WorkloadSection
    target: Any = DEFAULT_TARGET
    space: Any = "default"
    objective: Annotated[
        Literal["wall", "device", "both"] | CommandSection, WrapValidator(_objective)
    ] = "wall"
    verify: bool = True
    search: Search = Search()
    compare: dict[str, PathText] = Field(default_factory=dict[str, str])
    output: PathText | None = None
