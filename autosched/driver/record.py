"""A run folder as the record of its workload: its `program.mlir`, constants and inputs."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from xdsl.dialects.builtin import UnknownLoc

from autosched.config.config import Config, load_config
from autosched.config.workload import Workload, load_workload
from autosched.digests import text_digest
from autosched.errors import InputError
from autosched.files import read_text, relative_path
from autosched.frontends.arrays import STORED_INPUTS
from autosched.frontends.constants import CONSTANTS_FILE, read_constants
from autosched.frontends.load import is_onnx, read_programs
from autosched.frontends.program import Program, Request
from autosched.frontends.torch.sample_check import STORED_SAMPLE, read_sample
from autosched.ir.text.mlir import parse_function
from autosched.store.folder import JOURNAL, PROGRAM, expect_folder
from autosched.store.identity import Identity
from autosched.store.journal import Journal, read_identity
from autosched.store.schema import MAX_BYTES
from autosched.store.trial import Cut


@dataclass(frozen=True)
class Record:
    folder: Path
    identity: Identity

    @staticmethod
    def open(folder: Path) -> "Record | None":
        """Return None if the folder holds no run."""
        identity = read_identity(folder / JOURNAL)
        return identity and Record(folder, identity)

    @staticmethod
    def of(folder: Path) -> "Record":
        expect_folder(folder, "a run", JOURNAL)
        if record := Record.open(folder):
            return record
        raise InputError(f"{folder}: expected the folder of a run, but its {JOURNAL} holds none")

    @cached_property
    def config(self) -> Config:
        """The config that the run was last given, which names the user's files."""
        return load_config(self.folder / "config.yaml")

    def program(self) -> Program:
        """Raise InputError if `program.mlir` or its constants are damaged."""
        path, digest, text = self.folder / PROGRAM, self.identity.program, self.program_text
        if digest and digest != text_digest(text):
            raise InputError(
                f"{path}: it has been changed since the run wrote it; undo that, or have "
                f"`autosched tune {self.folder / 'config.yaml'}` restore it from the workload"
            )
        if digest and self.cut:  # It is as offloading left it, and so needs no front end.
            function = parse_function(text, str(path))
            program = Program(function, read_constants(path.with_name(CONSTANTS_FILE), function))
        else:
            program = read_programs(path, Request())[0]
        file = self.config.workload.file
        if file is None or is_onnx(Path(file)):
            # Only a workload that is itself an MLIR file takes integers of either sign.
            program.function.location = UnknownLoc()
        return with_stored_sample(program, self.folder, self.config)

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.folder / JOURNAL)

    @cached_property
    def cut(self) -> Cut:
        """The tasks of its program. It is empty if they were not recorded."""
        with suppress(InputError):  # A damaged journal is reported when the run is opened.
            return self._journal.cut
        return []

    def task_names(self) -> set[str]:
        """Return the names of the tasks in which the run has trials."""
        return {trial.task for trial in self._journal.trials if trial.task}

    @cached_property
    def program_text(self) -> str:
        return read_text(self.folder / PROGRAM, MAX_BYTES)

    def with_own_inputs(self, config: Config) -> Config:
        if not (config.workload.inputs and (self.folder / STORED_INPUTS).exists()):
            return config
        own = {"inputs": relative_path(self.folder / STORED_INPUTS, config.folder)}
        return replace(config, workload=config.workload.model_copy(update=own))

    def workload(self, config: Config) -> Workload:
        """The program of a run with no recorded cut may lack what offloading now gives it."""
        return load_workload(config, self.program(), is_offloaded=bool(self.cut))


def with_stored_sample(program: Program, folder: Path, config: Config) -> Program:
    """Give a program the call in PyTorch that a folder holds, if it holds a sound one."""
    has_logits = config.workload.transformers is not None
    with suppress(InputError):  # The check against PyTorch is then reported as missing.
        sample = read_sample(folder / STORED_SAMPLE, program.function, has_logits)
        return replace(program, sample=sample)
    return program
