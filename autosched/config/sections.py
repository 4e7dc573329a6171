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
    """Distinct candidates to have measured in all."""
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    """Seeds the sampler, and the inputs that verify."""
    jobs: Annotated[int, Field(ge=1)] = 1
    """Candidates measured at a time."""
    sampler: Annotated[str, one_of(*SAMPLERS)] = "auto"
    """How the next candidate is chosen."""
    timeout: _Timeout | None = None
    """Seconds after which no new trial starts."""
    trial_timeout: _Timeout | None = None
    """Seconds after which a trial fails."""
    trial_memory: Annotated[Size, Field(gt=0)] | None = None
    """What a trial may allocate, such as 2GiB."""
    start_from: Annotated[tuple[PathText, ...], BeforeValidator(_paths)] = ()
    """The folders of earlier runs, whose winners are tried first."""


class CommandSection(Section):
    command: Annotated[tuple[PathText, ...], Field(min_length=1)]
    """A program and its arguments. No shell reads them. Its last line is the seconds."""
    folder: PathText = "."
    """Where it runs, from the config's folder, which is the default."""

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
    return known_word(value, ("simulated", "device", "energy", "wall", "both"))


class Sections(Section):
    workload: WorkloadSection
    """What to tune: an einsum, an MLIR or ONNX file, a Python function, or a PyTorch model."""
    target: Any = DEFAULT_TARGET
    """The machine: a built-in name, a YAML file, or a mapping."""
    space: Any = "default"
    """What the search may choose from: a built-in name, a YAML file, or a mapping."""
    objective: Annotated[
        Literal["simulated", "device", "energy", "wall", "both"] | CommandSection,
        WrapValidator(_objective),
    ] = "simulated"
    """The device's time, simulated on data or modelled; energy; numpy's time; both; a command's."""
    verify: bool = True
    """If false, nothing is executed, unless the objective that you name needs it."""
    search: Search = Search()
    """How long, and how, to search."""
    compare: dict[str, PathText] = Field(default_factory=dict[str, str])
    """Your own schedules by name, as files, to measure beside the winner."""
    output: PathText | None = None
    """The run folder. By default, runs/<the config's name>."""
