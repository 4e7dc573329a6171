"""A whole config: read, overridden, and resolved against the files that it names."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from autosched.config.overrides import override
from autosched.config.presets import present_presets, resolve_space, resolve_target
from autosched.config.sections import CommandSection, Search, Sections
from autosched.config.workload_section import WorkloadSection
from autosched.documents import Document, read_document
from autosched.errors import InputError, suggest
from autosched.files import relative_path
from autosched.frontends.torch.sources import DecodeStep, ProgramFunction
from autosched.machines.family import Machine
from autosched.machines.registry import family_named, machine_of
from autosched.space.settings import Space
from autosched.store.trial import ObjectiveName
from autosched.targets.constants import is_of_energy
from autosched.targets.target import Target

ConfigSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Config:
    document: Document
    """Where each key was typed, for errors."""
    folder: Path
    """What the config's paths are relative to."""
    sections: Sections
    workload: WorkloadSection
    target: Target
    space: Space
    output: Path
    objective: ObjectiveName
    """The one that the config names, or else the default that suits it."""

    @cached_property
    def machine(self) -> Machine:
        return machine_of(self.target, self.workload.operand_bits)

    @property
    def torch_source(self) -> DecodeStep | ProgramFunction | None:
        """What PyTorch is to export, unless the workload is an `ExportedProgram` already."""
        section, folder = self.workload, self.workload.model_folder
        sizes: dict[str, Any] = section.sizes or {}
        dtype = section.dtype or ""
        if section.transformers is not None:
            model = self.folder / folder if folder else section.transformers
            may_execute = self.sections.verify or self.objective not in ("device", "energy")
            return DecodeStep(model, sizes["context"], sizes["batch"], dtype, may_execute)
        if section.torch is not None and (file := section.source_file):
            return ProgramFunction(self.folder / file, section.function_name, sizes, dtype)
        return None

    @property
    def search(self) -> Search:
        return self.sections.search

    @property
    def compare(self) -> dict[str, Path]:
        return {name: self.folder / path for name, path in self.sections.compare.items()}

    @property
    def names_objective(self) -> bool:
        return "objective" in self.sections.model_fields_set

    @property
    def command_folder(self) -> Path:
        objective = self.sections.objective
        folder = "." if isinstance(objective, str) else objective.folder
        return (self.folder / folder).resolve()

    @property
    def command(self) -> list[str]:
        """The objective's command, or nothing. A word that names a file in its folder
        becomes its whole path, so that the run can be resumed from anywhere."""
        objective = self.sections.objective
        words = () if isinstance(objective, str) else objective.command
        return [
            os.path.abspath(path) if os.path.isfile(path := self.command_folder / word) else word
            for word in words
        ]

    def filled_in(self, run_folder: Path) -> str:
        """Return YAML with every default, which stands in `run_folder` and resumes that run.

        Its paths are relative, so the folder can move with its project.
        """

        def preset(kind: str, resolved: Target | Space) -> object:
            name = str(getattr(self.sections, kind)).strip().lower()
            if name in present_presets()[kind]:
                return name
            return resolved.model_dump(mode="json", exclude_none=True)

        def relative(path: str | Path) -> str:
            return relative_path(self.folder / path, run_folder)

        objective: object = self.objective
        if isinstance(named := self.sections.objective, CommandSection):
            words = [self._relative_word(word) for word in named.command]
            objective = {"command": words, "folder": relative(named.folder)}
        earlier = [relative(os.path.expanduser(path)) for path in self.search.start_from]
        data = {
            "workload": self.workload.with_paths(relative).model_dump(
                mode="json", exclude_none=True
            ),
            "target": preset("target", self.target),
            "space": preset("space", self.space),
            "objective": objective,
            "verify": self.sections.verify,
            "search": self.search.model_dump(mode="json") | {"start_from": earlier},
            "compare": {name: relative(path) for name, path in self.sections.compare.items()},
            "output": ".",
        }
        return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)

    def _relative_word(self, word: str) -> str:
        """A file under the command's folder moves with it, unlike an installed program."""
        if os.path.isfile(word) and Path(word).is_relative_to(self.command_folder):
            return f"./{Path(word).relative_to(self.command_folder).as_posix()}"
        return word


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` maps dotted keys to values."""
    if isinstance(source, Mapping):
        document, folder, name = Document(source, "config"), Path(), "config"
    else:
        path = Path(source)
        if path.suffix.lower() in (".mlir", ".onnx"):
            raise InputError(
                f"{path}: expected a config, such as one of `workload: {{file: {path.name}}}`"
            )
        document, folder, name = read_document(path), path.parent, path.stem
    for dotted, value in (overrides or {}).items():
        override(document, dotted, value, "the command line")
    return config_of(document, folder, name)


def config_of(document: Document, folder: Path, name: str) -> Config:
    """`name` is that of the run folder, where the config gives none."""
    sections = document.validate(Sections, {} if document.data is None else document.data)
    target = resolve_target(sections.target, document, folder)
    space = resolve_space(sections.space, document, folder)
    counts = {level.name: level.count for level in target.hierarchy}
    for level, units in space.units.items():
        if level not in counts:
            raise document.error(
                f"the target has no such level; {suggest(level, counts)}", "space", "units", level
            )
        if min(units) > counts[level]:
            raise document.error(f"the target has only {counts[level]}", "space", "units", level)
    objective = _objective_of(sections, target)
    if objective == "energy" and not machine_of(target).has_energy:
        family = family_named(target.family)
        needed = ", ".join(filter(is_of_energy, family.constants))
        raise document.error(
            f"the target has no constants of energy; give it {needed} under `costs`, or "
            f"`base: {family.typical_target}` to borrow them",
            "objective",
        )
    if objective in ("simulated", "device", "both") and target.costs is None:
        raise document.error(
            "the target has no cost constants, so it has no device time; give it `costs`, or "
            f"`base: {family_named(target.family).typical_target}` to borrow them",
            "objective",
        )
    output = folder / os.path.expanduser(sections.output or f"runs/{name}")
    workload = sections.workload.with_defaults(folder)
    return Config(document, folder, sections, workload, target, space, output, objective)


def _objective_of(sections: Sections, target: Target) -> ObjectiveName:
    if "objective" in sections.model_fields_set:
        return sections.objective if isinstance(sections.objective, str) else "command"
    if target.costs is None:
        return "wall"
    return "simulated" if sections.verify else "device"
