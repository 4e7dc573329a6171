"""Progress and warnings, on stderr."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import shorten
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from autosched.config.overrides import override
from autosched.documents import read_document
from autosched.errors import InputError
from autosched.formatting import format_time, printable
from autosched.progress import PHASES
from autosched.store.words import subject_of

_SECONDS_BETWEEN_LINES = 5
_LARGE_FILE = 8 << 10


class _Handler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.out(f"{record.levelname.lower()}: {record.getMessage()}", highlight=False)


class _PhaseHandler(logging.Handler):
    """A short run needs no phases, so they are shown only once it has proved slow."""

    def __init__(self, is_slow: bool) -> None:
        super().__init__()
        self._start, self._quiet_s = monotonic(), 0 if is_slow else _SECONDS_BETWEEN_LINES

    def emit(self, record: logging.LogRecord) -> None:
        if (seconds := monotonic() - self._start) >= self._quiet_s:
            print(
                f"[{seconds:3.0f} s] {printable(record.getMessage())}", file=sys.stderr, flush=True
            )


@contextmanager
def phases(is_slow: bool) -> Iterator[None]:
    """Show the phases of a run. `is_slow` tells that its workload is a large file."""
    level, propagates = PHASES.level, PHASES.propagate
    PHASES.addHandler(handler := _PhaseHandler(is_slow))
    PHASES.setLevel(logging.INFO)
    PHASES.propagate = False
    try:
        yield
    finally:
        PHASES.removeHandler(handler)
        PHASES.setLevel(level)
        PHASES.propagate = propagates


def announce(config: Path, overrides: Mapping[str, object]) -> Path | None:
    """Say what a config tunes, before the slow libraries load. Return its workload's file if large.

    Whatever is wrong with the config is left for `load_config` to report.
    """
    with suppress(InputError, OSError, AttributeError, LookupError, TypeError, ValueError):
        if not config.is_file():  # A pipe can be read only once.
            return None
        document = read_document(config)
        for key, value in overrides.items():
            if key.lower().startswith("target."):  # Setting it would load the slow libraries.
                key, value = "target", {key: value}
            if key.lower().startswith(("workload", "target")):
                override(document, key, value, "the command line")
        data = document.lowered(document.data)
        workload = data["workload"] = document.lowered(data["workload"])
        if not workload.keys() & {"einsum", "file", "python", "transformers", "torch"}:
            return None
        print(f"Tuning {shorten(printable(subject_of(data)), 200)}", file=sys.stderr, flush=True)
        path = config.parent / workload["file"]
        return path if path.stat().st_size > _LARGE_FILE else None
    return None


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int, float | None], None]]:
    """Show a run's trials, and the best time."""
    with counter("tuning") as count:
        yield lambda done, total, best: count(done, total, best and f"best {format_time(best)}")


@contextmanager
def counter(title: str) -> Iterator[Callable[[int, int, object], None]]:
    """Where stderr is no terminal, a line now and then, with a note, stands in for the bar."""
    console, log, shown = Console(stderr=True), logging.getLogger("autosched"), -float("inf")
    columns = (title, BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    # The bar is drawn between trials alone: a thread that redraws it would disturb the timing.
    bar = Bar(*columns, TimeElapsedColumn(), console=console, auto_refresh=False)
    task = bar.add_task("")

    def report(done: int, total: int, note: object) -> None:
        nonlocal shown
        if console.is_terminal and total:
            bar.update(task, completed=done, total=total, description=str(note or ""))
            bar.start()
            bar.refresh()
        elif (note or done) and (done == total or monotonic() > shown + _SECONDS_BETWEEN_LINES):
            shown = monotonic()
            console.out(f"{title} {done}/{total} {note or ''}".rstrip(), highlight=False)

    log.addHandler(handler := _Handler(console))
    try:
        yield report
    finally:
        log.removeHandler(handler)
        if bar.live.is_started:
            bar.stop()
