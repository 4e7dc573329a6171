"""What PyTorch has exported of a workload, which is kept so that it need only be translated."""

from functools import partial

from autosched.config.config import Config
from autosched.config.workload import load_source
from autosched.frontends.program import Program
from autosched.frontends.torch.reader import export_torch
from autosched.frontends.torch.sources import DecodeStep
from autosched.store.checkpoints import Checkpoints, Phase


def export_checkpoint(config: Config, files: str | None) -> tuple[Phase, str]:
    """Return the phase and the key of an export, given the digest of the workload's files."""
    source = config.torch_source
    phase = "export" if isinstance(source, DecodeStep) else "call"
    return phase, f"{files} {source!r}"


def read_source(config: Config, files: str | None, checkpoints: Checkpoints) -> Program:
    """Load the workload through its front end."""
    export = None
    if source := config.torch_source:
        name, write = export_checkpoint(config, files), partial(export_torch, source)
        export = checkpoints.find(*name) or checkpoints.keep(*name, write)
    return load_source(config, export=export)
