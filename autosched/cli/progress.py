"""Progress and warnings, on stderr."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from autosched.files import format_time

_SECONDS_BETWEEN_LINES = 5


class _Handler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.out(f"{record.levelname.lower()}: {record.getMessage()}", highlight=False)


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
        elif note and (done == total or monotonic() > shown + _SECONDS_BETWEEN_LINES):
            shown = monotonic()
            console.out(f"{title} {done}/{total} {note}", highlight=False)

    log.addHandler(handler := _Handler(console))
    try:
        yield report
    finally:
        log.removeHandler(handler)
        if bar.live.is_started:
            bar.stop()
