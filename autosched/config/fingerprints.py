"""Telling workloads apart: by the bytes of their files, and by the programs that they are."""

import json
from collections.abc import Mapping
from pathlib import Path

from autosched.config.config import Config
from autosched.digests import file_digest, text_digest
from autosched.frontends.arrays import read_arguments
from autosched.frontends.einsum import Einsum
from autosched.frontends.load import files_of
from autosched.frontends.program import Program
from autosched.frontends.torch.other_files import are_unchanged
from autosched.ir.dialect.constants import DIGEST, digest_of, marked
from autosched.ir.dialect.nodes import without_nodes
from autosched.ir.text.mlir import print_op


def source_files(config: Config) -> list[Path]:
    """Return the files from which a workload's program is read, with those of its weights."""
    section = config.workload
    if source := config.torch_source:
        return source.files()
    if section.file:
        return files_of(config.folder / section.file)
    return [config.folder / section.source_file] if section.source_file else []


def files_digest(config: Config) -> str | None:
    """Hash the files of a workload, and the settings with which they are read.

    No change to a front end changes it. An einsum, a builder's function or an object has none.
    The name of a model on the hub stands for its files.
    """
    section = config.workload
    if source := config.torch_source:
        settings = json.dumps(source.settings)
    elif section.file is not None:
        settings = json.dumps([section.function, section.sizes, section.shapes], sort_keys=True)
    else:
        return None
    paths = source_files(config)
    paths += [config.folder / section.inputs] if section.inputs else []
    return _with_marks(settings + "".join(map(file_digest, paths)), config)


def has_same_files(config: Config, other_files: Mapping[str, str]) -> bool:
    """Whether the files that a workload's function has read are as they were then."""
    return are_unchanged(other_files, (config.folder / (config.workload.source_file or "")).parent)


def fingerprint_of(program: Program, config: Config) -> str:
    """Hash the program that a front end has built, with its constants and the user's inputs."""
    section = config.workload
    if program.fingerprint:
        return program.fingerprint
    if section.einsum is not None:
        einsum = Einsum.parse(section.einsum, section.sizes or {})
        text = f"{einsum} {sorted(einsum.sizes.items())} {section.dtype} {section.accumulate}"
    else:
        # The text holds a digest of each constant, unless a user took it out.
        unsigned = len(marked(program.function, DIGEST)) < len(program.constants)
        digests = map(digest_of, program.constants.values() if unsigned else ())
        with without_nodes(program.function):
            text = print_op(program.function) + "".join(digests)
    fingerprint = _with_marks(text, config)
    if section.inputs is None:
        return fingerprint
    inputs = read_arguments(config.folder / section.inputs, program.function)
    return _with_marks(fingerprint + "".join(map(digest_of, inputs)), config)


def _with_marks(text: str, config: Config) -> str:
    """Hash a text together with what the config says of the program's arguments and loops."""
    section = config.workload
    ranges = f" {sorted(section.ranges.items())}" if section.ranges else ""
    stated = sorted(section.trips.items()) if isinstance(section.trips, dict) else section.trips
    trips = "" if stated is None else f" {stated}"
    return text_digest(f"{text} {sorted(set(section.resident))}{ranges}{trips}")
