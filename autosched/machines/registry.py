"""The families, each found by its folder, with its class `FAMILY` and its built-in targets."""

from importlib import import_module
from pathlib import Path

from autosched import machines
from autosched.machines.family import Machine
from autosched.targets.target import Target


def families() -> dict[str, Path]:
    """Return the folder of each family, by its name."""
    files = (file for root in machines.__path__ for file in Path(root).glob("*/family.py"))
    return {file.parent.name: file.parent for file in sorted(files)}


def built_in_targets() -> dict[str, Path]:
    files = (file for folder in families().values() for file in folder.glob("targets/*.yaml"))
    return {file.stem: file for file in sorted(files)}


def family_named(name: str) -> type[Machine]:
    return import_module(f"{machines.__name__}.{name}.family").FAMILY


def machine_of(target: Target, operand_bits: int | None = None) -> Machine:
    return family_named(target.family)(target, operand_bits)
