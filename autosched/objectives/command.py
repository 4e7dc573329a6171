"""The objective `command`: the time that the user's own simulator or hardware gives."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from autosched.computer import kill_tree, scratch_prefix
from autosched.digests import file_digest
from autosched.errors import InputError, cause
from autosched.frontends.constants import read_constants
from autosched.ir.text.mlir import print_function, verify
from autosched.machines.export_folder import write_folder
from autosched.machines.family import NotExportable
from autosched.objectives.base import Estimate, LoweredCandidate, Objective, ObjectiveError
from autosched.objectives.device import DeviceTime
from autosched.objectives.wall import WallTime
from autosched.passes.signature import drop_ignored_results
from autosched.schedule.schedule import apply_schedule
from autosched.space.host_plan import AnyPlan
from autosched.store.trial import Measurement

FILES = {
    "lowered": "lowered.mlir",
    "scheduled": "scheduled.mlir",
    "schedule": "schedule.mlir",
    "params": "schedule.json",
}
"""The files that a candidate is given as, by their placeholders."""
EXPORT = "export"
"""The placeholder of a candidate's exported folder, which is written only on demand."""

Timer = Callable[[Mapping[str, Path]], float]
"""Given the paths of a candidate's files, its time in seconds."""

_PLACEHOLDER = re.compile(rf"\{{({'|'.join([*FILES, EXPORT])})\}}")
_PLAIN_PATH = re.compile(r"[\w./~+-]+")
_KEPT_BYTES = 4000


@dataclass(frozen=True)
class CommandTime(Objective):
    timer: Timer
    """A `Command`, or the user's Python function."""

    name = "command"
    noise = 0.05
    is_external = True

    @property
    def runs_in_caller(self) -> bool:
        return not isinstance(self.timer, Command)

    @property
    def command(self) -> list[str] | None:
        return self.timer.identity if isinstance(self.timer, Command) else None

    @property
    def version(self) -> str | None:
        return self.timer.version if isinstance(self.timer, Command) else None

    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        verify(candidate.lowered)  # The IR leaves autosched here.
        texts = {
            "lowered": print_function(candidate.lowered),
            "scheduled": print_function(apply_schedule(candidate.source, candidate.schedule)),
            "schedule": str(candidate.schedule),
            "params": json.dumps(candidate.description, indent=2) + "\n",
        }
        export = partial(self._export, candidate)
        return replace(priced, command_s=time_with(self.timer, texts, export, candidate.constants))

    def _export(self, candidate: LoweredCandidate, folder: Path) -> None:
        function = candidate.lowered.clone()
        drop_ignored_results(function)
        if reason := self.machine.why_not_export():
            raise ObjectiveError(reason)
        try:
            constants = [
                x for f in candidate.constants for x in read_constants(f, function).values()
            ]
            write_folder(folder, self.machine.export(self.machine.lay_out(function), constants))
        except (InputError, NotExportable) as error:
            raise ObjectiveError(str(error)) from None

    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        """The command is expected to behave like the device, if the target has a model."""
        wall = WallTime(self.machine).estimate(plans)
        if not self.machine.has_costs:
            return wall
        device = DeviceTime(self.machine).estimate(plans)
        return Estimate(device.times, {**wall.features, **device.features})


class _Paths(dict[str, Path]):
    """The paths of a candidate's files. Asking for `export` writes that folder."""

    def __init__(self, folder: Path, export: Callable[[Path], None]) -> None:
        super().__init__({key: folder / name for key, name in FILES.items()})
        self._folder, self._export = folder / EXPORT, export

    def __missing__(self, key: str) -> Path:
        if key != EXPORT:
            raise KeyError(key)
        self._export(self._folder)
        return self.setdefault(key, self._folder)


def time_with(
    timer: Timer,
    texts: Mapping[str, str],
    export: Callable[[Path], None],
    beside: Sequence[Path] = (),
) -> float:
    """Call the timer on a candidate's files, with the files of `beside` linked next to them."""
    with TemporaryDirectory(prefix=scratch_prefix(os.getpid())) as folder:
        paths = _Paths(Path(folder), export)
        for key, path in paths.items():
            path.write_text(texts[key], encoding="utf-8")
        for path in beside:
            Path(folder, path.name).symlink_to(path.resolve())
        try:
            seconds = float(timer(paths))
        except (ObjectiveError, TimeoutError):
            raise
        except Exception as error:
            raise ObjectiveError(f"the objective raised {type(error).__name__}: {error}") from None
    if not (isfinite(seconds) and seconds > 0):
        raise ObjectiveError(f"the objective gave {seconds}, which is no time")
    return seconds


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    folder: Path
    """Where it runs."""
    timeout: float | None = None

    @property
    def identity(self) -> list[str]:
        """Its words, with a path cut to its name, since a folder may move with its files."""
        return [
            Path(word).name if _PLAIN_PATH.fullmatch(word) or os.path.isfile(word) else word
            for word in self.words
        ]

    @property
    def version(self) -> str:
        """A digest of its program, and of the script that an interpreter is given."""
        digests: list[str] = []
        for path in filter(os.path.isfile, filter(os.path.isabs, self.words[:2])):
            with suppress(InputError):
                digests.append(file_digest(Path(path))[:16])
        return " ".join(digests)

    def __call__(self, paths: Mapping[str, Path]) -> float:
        words = [_PLACEHOLDER.sub(lambda match: str(paths[match[1]]), w) for w in self.words]
        # With pipes, a process that the command leaves behind would keep us waiting.
        with TemporaryFile() as out, TemporaryFile() as err:
            status = self._run(words, out, err)
            last, stderr = _tail(out).rpartition("\n")[2].strip(), _tail(err)
        said = f"; its stderr: {stderr}" if stderr else ""
        if status is None:
            raise TimeoutError(f"the command took over {self.timeout:g} s{said}")
        if status < 0:
            raise ObjectiveError(f"the command was ended by signal {-status}{said}")
        if status:
            raise ObjectiveError(f"the command ended with status {status}{said}")
        with suppress(ValueError):
            if isfinite(seconds := float(last)) and seconds > 0:
                return seconds
        raise ObjectiveError(f"the command's last line, {last[:80]!r}, is no time in seconds{said}")

    def _run(self, words: list[str], out: IO[bytes], err: IO[bytes]) -> int | None:
        """Return the exit status, or None after a timeout."""
        try:
            process = subprocess.Popen(
                words, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
        except (OSError, ValueError) as error:
            raise ObjectiveError(f"cannot run {words[0]}: {cause(error)}") from None
        try:
            return process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            kill_tree(process.pid)
            process.wait()
            return None


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, 2) - _KEPT_BYTES, 0))
    return file.read().decode("utf-8-sig", "replace").strip()
