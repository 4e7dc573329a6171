"""Running `autosched tune` as a user does, and measuring its time and its memory."""

import json
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import psutil


@dataclass(frozen=True)
class Run:
    """One `autosched tune`, in a process of its own."""

    summary: dict[str, Any]
    seconds: float
    first_line_s: float
    peak_bytes: int

    @property
    def best_s(self) -> float:
        return self.summary["best"]["device_s"]


def _command(config: Mapping[str, Any], folder: Path, prelude: str = "") -> list[str | Path]:
    (path := folder.with_suffix(".yaml")).write_text(json.dumps(config))
    program = f"{prelude}\nfrom autosched.cli import main\nmain()"
    return [sys.executable, "-c", program, "tune", path, "--out", folder]


def killed_tune(config: Mapping[str, Any], folder: Path, phase: str) -> float:
    """Kill a run when it shows the phase with this first word, and return how long it ran."""
    start, command = perf_counter(), _command(config, folder)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        if not any(f"] {phase} " in line for line in process.stderr or ()):
            sys.exit(f"{folder}: the run has ended without the phase '{phase}'")
        process.kill()
    return perf_counter() - start


def timed_tune(config: Mapping[str, Any], folder: Path, prelude: str = "") -> Run:
    """`prelude` is Python that runs first, to switch off what is to be measured."""
    command, log = _command(config, folder, prelude), folder.with_suffix(".log")
    start, first_line, peak = perf_counter(), 0.0, 0
    with log.open("w") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            first_line = first_line or (perf_counter() - start) * bool(log.stat().st_size)
            with suppress(psutil.Error):
                tree = (process, *process.children(recursive=True))
                peak = max(peak, sum(x.memory_full_info().pss for x in tree))
            sleep(1 if first_line else 0.05)
    if process.returncode:
        sys.exit(log.read_text())
    summary = json.loads((folder / "result.json").read_text())
    return Run(summary, perf_counter() - start, first_line, peak)
