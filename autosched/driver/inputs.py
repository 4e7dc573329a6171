"""Loading what a config names. A run that has begun has its program from its own folder."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autosched.config.config import Config
from autosched.config.fingerprints import files_digest, fingerprint_of
from autosched.config.workload import Workload, load_workload
from autosched.digests import text_digest
from autosched.driver.kept_export import read_source
from autosched.driver.kept_program import (
    LoadedProgram,
    is_known_by_files,
    keep_source,
    kept_program,
)
from autosched.driver.misreads import READER_VERSION, check_reading, check_without_file
from autosched.driver.record import Record
from autosched.driver.widened import is_widened
from autosched.errors import InputError
from autosched.files import write_file
from autosched.frontends.arrays import STORED_INPUTS
from autosched.frontends.program import Program
from autosched.frontends.torch.sample_check import STORED_SAMPLE, write_sample
from autosched.frontends.torch.sources import IN_MEMORY
from autosched.ir.dialect.compute import computes_in
from autosched.reference.oracle import LARGE_PROGRAM
from autosched.runner.meanwhile import meanwhile
from autosched.schedule.schedule import Schedule, apply_schedule, read_schedule
from autosched.store.checkpoints import NO_CHECKPOINTS, Checkpoints
from autosched.store.folder import COPIES
from autosched.store.identity import Origin
from autosched.store.result import RESULT, Summary

AS_WRITTEN = "as written"

WorkloadReader = Callable[[Config], Program]

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class RunInputs:
    workload: Workload
    origin: Origin
    record: Record | None
    """The run whose own program this is."""
    text: str | None
    """The offloaded program, if it was read from a text."""
    compared: dict[str, Schedule]
    """The user's own schedules, by name."""
    arguments: Path | None
    """The file that holds the workload's inputs."""

    def save_copies(self, folder: Path) -> None:
        """Give a run folder what it needs besides its program, should the originals go."""
        if self.arguments and not (self.is_from(folder) and (folder / STORED_INPUTS).exists()):
            write_file(folder / STORED_INPUTS, self.arguments.read_bytes())
        if self.workload.sample and not self.is_from(folder):
            write_sample(folder / STORED_SAMPLE, self.workload.sample)
        for name, schedule in self.compared.items():
            write_file(folder / _copy_of_schedule(name), str(schedule))

    @cached_property
    def is_worth_keeping(self) -> bool:
        """Whether offloading and cutting the program take long enough to keep their results."""
        return not self.record and len(computes_in(self.workload.function)) > LARGE_PROGRAM

    def is_from(self, folder: Path) -> bool:
        """Whether the program is that folder's own."""
        return self.record is not None and self.record.folder.resolve() == folder.resolve()


def load_inputs(
    config: Config,
    out: Path | None,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
    read: WorkloadReader | None = None,
) -> RunInputs:
    """Load the inputs of the run in `out`, which may have begun. `read` replaces the front end.

    Raises InputError for whatever is wrong with the workload or the schedules to compare.
    """
    # A run folder's own config falls back on the folder's copy of the inputs.
    is_gone = config.workload.inputs and not os.path.exists(config.folder / config.workload.inputs)
    given = (
        own.with_own_inputs(config) if is_gone and (own := Record.open(config.folder)) else config
    )
    loaded = _without_source(config, given) or _with_source(given, out, checkpoints, read)
    workload, origin, text, record = loaded
    if not computes_in(workload.function):
        message = "nothing to tune: it has no cnm.compute, linalg op or loop that computes"
        if workload.obstacles:
            lines = "".join(f"\n  {obstacle}" for obstacle in workload.obstacles)
            message = f"nothing to tune: none of its loops can be spread{lines}"
        raise config.document.error(message, "workload")
    compared = {
        name: read_schedule(_or_copy(path, config.folder / _copy_of_schedule(name)))
        for name, path in config.compare.items()
    }
    for schedule in compared.values():
        apply_schedule(workload.function, schedule)
    if origin.is_handwritten:
        compared.setdefault(AS_WRITTEN, Schedule())
    arguments = config.folder / given.workload.inputs if given.workload.inputs else None
    return RunInputs(workload, origin, record, text, compared, arguments)


def _with_source(
    config: Config, out: Path | None, checkpoints: Checkpoints, read: WorkloadReader | None
) -> LoadedProgram:
    """Return the run's own program if the config still describes it, and else the config's."""
    record, files = out and Record.open(out), files_digest(config)
    if record and files and _is_read_from(record.identity, files):
        with suppress(InputError):  # A damaged program is read from its files again.
            return LoadedProgram.of(record, config, record.identity.origin())
    by_files = not record and is_known_by_files(config)
    if by_files and (found := kept_program(checkpoints, config, files)):
        return found
    program = read(config) if read else read_source(config, files, checkpoints)

    def origin_with(fingerprint: str) -> Origin:
        return Origin(
            workload=fingerprint,
            files=files,
            reader_version=READER_VERSION,
            notes=dict(program.notes),
            is_handwritten=bool(computes_in(program.function)),
        )

    if by_files:
        is_large = sum(bool(op.regions) for op in program.function.body.block.ops) > LARGE_PROGRAM

        def identify() -> Origin:
            origin = origin_with(fingerprint_of(program, config))
            if is_large:
                keep_source(checkpoints, config, program, origin)
            return origin

        with meanwhile(identify, is_large, keeps=True) as identified:
            return LoadedProgram(load_workload(config, program), identified())
    origin = origin_with(fingerprint_of(program, config))
    if record is None:
        if found := kept_program(checkpoints, config, origin.workload):
            return found._replace(origin=origin)  # Its files may be others.
        return LoadedProgram(load_workload(config, program), origin)
    stored = record.identity
    check_reading(record, config, origin.workload)
    kept = origin.model_copy(update={"workload": stored.workload, "program": stored.program})
    if origin.workload == stored.workload:
        with suppress(InputError):
            return LoadedProgram.of(record, config, kept)
    elif (files and stored.files == files) or is_widened(record, config, program):
        return LoadedProgram.of(record, config, kept)
    return LoadedProgram(load_workload(config, program), origin)


def _is_read_from(origin: Origin, files: str) -> bool:
    """Whether a program is what today's front end reads from the files with this digest."""
    return origin.files == files and origin.reader_version == READER_VERSION


def _without_source(config: Config, given: Config) -> LoadedProgram | None:
    """Return the run's own program, if this is the run's own config and its workload is gone."""
    source = config.workload.source_file
    is_gone = source is not None and not os.path.exists(config.folder / source)
    if not (is_gone or config.workload.torch == IN_MEMORY):
        return None
    record = Record.open(config.folder)
    if record is None or record.config.workload != config.workload:
        return None
    check_without_file(record)
    if source:
        path = config.folder / source
        _log.warning("%s is gone, so the run resumes from its own program.mlir", path)
    origin = record.identity.origin()
    # Only result.json says this of a run whose identity does not.
    if origin.notes is None and (summary := Summary.read_if_sound(record.folder / RESULT)):
        known = {"notes": summary.notes, "is_handwritten": AS_WRITTEN in summary.compare}
        origin = origin.model_copy(update=known)
    return LoadedProgram.of(record, given, origin)


def _or_copy(path: Path, copy: Path) -> Path:
    return copy if not os.path.exists(path) and os.path.isfile(copy) else path


def _copy_of_schedule(name: str) -> Path:
    return Path(COPIES, f"compare-{text_digest(name)[:8]}.mlir")
