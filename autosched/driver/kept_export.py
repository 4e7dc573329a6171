"""What PyTorch has exported of a workload, which is kept so that it need only be translated."""

from functools import partial
from pathlib import Path

from autosched.config.config import Config
from autosched.config.fingerprints import has_same_files
from autosched.frontends.torch.export_folder import other_files_of
from autosched.frontends.torch.reader import export_torch
from autosched.frontends.torch.sources import DecodeStep
from autosched.store.checkpoints import Checkpoints, Phase


def export_checkpoint(config: Config, files: str | None) -> tuple[Phase, str]:
    """Return the phase and the key of an export, given the digest of the workload's files."""
    source = config.torch_source
    phase = "export" if isinstance(source, DecodeStep) else "call"
    return phase, f"{files} {source!r}"


def kept_export(config: Config, files: str | None, checkpoints: Checkpoints) -> Path | None:
    """Return the folder of a workload's export, which is made now unless it is up to date."""
    if not (source := config.torch_source):
        return None
    name = export_checkpoint(config, files)
    if (found := checkpoints.find(*name)) and has_same_files(config, other_files_of(found)):
        return found
    return checkpoints.keep(*name, partial(export_torch, source))
