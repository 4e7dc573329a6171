"""Loading what a config names. A run that has begun has its program from its own folder."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from autosched.config.config import Config
from autosched.config.fingerprints import files_digest, fingerprint_of, has_same_files
from autosched.config.workload import Workload, load_source, load_workload
from autosched.digests import text_digest
from autosched.driver.kept_export import kept_export
from autosched.driver.kept_program import KeptProgram, LoadedProgram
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
from autosched.store.checkpoints import NO_CHECKPOINTS, Checkpoints, digest_of_checkpoint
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
    kept: KeptProgram | None
    """Where the offloaded program can be kept, unless it was read from a text."""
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

    def keeping(self) -> Callable[[], str] | None:
        """Return the work that keeps the offloaded program and gives its text, if that pays."""
        if self.kept and self.is_worth_keeping:
            return partial(self.kept.keep_offloaded, self.workload, self.origin)
        return None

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
    workload, origin, text, record, kept = loaded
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
    return RunInputs(workload, origin, record, text, kept, compared, arguments)


def _with_source(
    config: Config, out: Path | None, checkpoints: Checkpoints, read: WorkloadReader | None
) -> LoadedProgram:
    """Return the run's own program if the config still describes it, and else the config's."""
    record, files = out and Record.open(out), files_digest(config)
    has_same = record and files and _is_read_from(record.identity, files, config)
    if record and has_same and record.identity.reader_version == READER_VERSION:
        try:
            return LoadedProgram.of(record, config, record.identity.origin())
        except InputError:  # Its program is damaged, or the run was cut off as it wrote that.
            record = None
    export = cache(partial(kept_export, config, files, checkpoints))

    def source() -> Program:
        return read(config) if read else load_source(config, export=export())

    if record is None:
        digest = files
        if config.workload.torch is not None:  # Only its export shows what a function gives.
            digest = (folder := export()) and f"{files} {digest_of_checkpoint(folder)}"
        return _new_program(config, files, digest, source, checkpoints)
    program, stored = source(), record.identity
    origin = _origin_of(program, config, files)
    check_reading(record, config, origin.workload)
    kept = origin.model_copy(update={"workload": stored.workload, "program": stored.program})
    if origin.workload == stored.workload:
        with suppress(InputError):
            return LoadedProgram.of(record, config, kept)
    elif has_same or is_widened(record, config, program):
        return LoadedProgram.of(record, config, kept)
    return LoadedProgram(load_workload(config, program), origin)


def _new_program(
    config: Config,
    files: str | None,
    digest: str | None,
    source: Callable[[], Program],
    checkpoints: Checkpoints,
) -> LoadedProgram:
    """Load the program of a run that has not begun. Without a `digest` that decides it,
    its checkpoints can only be found by the fingerprint of its source."""
    if digest is None:
        origin = _origin_of(program := source(), config, files)
        if found := (kept := KeptProgram(checkpoints, config, origin.workload)).load():
            return found._replace(origin=origin)
        return LoadedProgram(load_workload(config, program), origin, kept=kept)
    if found := (kept := KeptProgram(checkpoints, config, digest)).load():
        return found
    program = source()
    is_large = sum(bool(op.regions) for op in program.function.body.block.ops) > LARGE_PROGRAM

    def identify() -> Origin:
        origin = _origin_of(program, config, files)
        if is_large:
            kept.keep_source(program, origin)
        return origin

    with meanwhile(identify, is_large, keeps=True) as identified:
        return LoadedProgram(load_workload(config, program), identified(), kept=kept)


def _origin_of(program: Program, config: Config, files: str | None) -> Origin:
    return Origin(
        workload=fingerprint_of(program, config),
        files=files,
        other_files=dict(program.other_files),
        reader_version=READER_VERSION,
        notes=dict(program.notes),
        is_handwritten=bool(computes_in(program.function)),
    )


def _is_read_from(origin: Origin, files: str, config: Config) -> bool:
    """Whether a program was read from the files as they are now, which have this digest."""
    return origin.files == files and has_same_files(config, origin.other_files)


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
