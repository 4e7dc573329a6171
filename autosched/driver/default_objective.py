"""The objective of a run whose config names none."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autosched.config.config import Config
from autosched.errors import InputError
from autosched.store.folder import JOURNAL
from autosched.store.journal import read_identity
from autosched.store.trial import ObjectiveName


def as_begun(config: Config, folder: Path, otherwise: ObjectiveName | None = None) -> Config:
    """Return the config with the objective that the run in `folder` began with, if it names none.

    A run that has not begun takes `otherwise`, if that is given.
    """
    begun = otherwise
    with suppress(InputError):  # A damaged journal is reported when the run is opened.
        begun = stored.objective if (stored := read_identity(folder / JOURNAL)) else otherwise
    if config.names_objective or begun in (None, "command") or config.target.costs is None:
        return config
    if begun == "energy" and not config.machine.has_energy:
        return config
    return replace(config, objective=begun)


def why_not_simulated(config: Config, skip_reason: str | None) -> str | None:
    """Explain a default objective other than `simulated`."""
    if config.names_objective or config.objective == "simulated":
        return None
    if config.target.costs is None:
        return "the objective is wall, since the target has no cost constants and no device time"
    if config.objective == "device" and skip_reason:
        return f"the objective is device, since nothing can be executed: {skip_reason}"
    return (
        f"the run resumes under the objective {config.objective}, with which it began; "
        "for the simulated device time, choose another folder with --out"
    )
