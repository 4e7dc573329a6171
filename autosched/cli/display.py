"""What `tune` shows: a progress bar on stderr, and a short table on stdout."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from autosched.api.tuning import Progress, Result
from autosched.files import format_bytes, format_count

_SECONDS_BETWEEN_LINES = 5


class _Handler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.out(f"{record.levelname.lower()}: {record.getMessage()}", highlight=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Where stderr is no terminal, a line now and then stands in for the bar."""
    console, log, shown = Console(stderr=True), logging.getLogger("autosched"), -float("inf")
    columns = ("tuning", BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    # The bar is drawn between trials alone: a thread that redraws it would disturb the timing.
    bar = Bar(*columns, TimeElapsedColumn(), console=console, auto_refresh=False)
    task = bar.add_task("")

    def report(done: int, total: int, best: float | None) -> None:
        nonlocal shown
        note = f"best {format_time(best)}" if best else ""
        if console.is_terminal and total:
            bar.update(task, completed=done, total=total, description=note)
            bar.start()
            bar.refresh()
        elif best and (done == total or monotonic() > shown + _SECONDS_BETWEEN_LINES):
            shown = monotonic()
            console.out(f"tuning {done}/{total} {note}", highlight=False)

    log.addHandler(handler := _Handler(console))
    try:
        yield report
    finally:
        log.removeHandler(handler)
        if bar.live.is_started:
            bar.stop()


def format_time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def summary(result: Result) -> str:
    data, lines = result.summary, list[str]()
    if result.description:
        counts = data["trials"]
        failed = f", {counts['failed']} failed" if counts["failed"] else ""
        lines.append(
            f"Best of {counts['measured']} verified trials{failed}, "
            f"in a space of {format_count(data['space_size'])}:"
        )
        computes = result.description["computes"]
        for name, compute in computes.items():
            members = [*compute.get("fused", ()), name]
            lines += _in_words(
                f"{' + '.join(members)}: " if computes.keys() != {members[0]} else "", compute
            )
        lines.append("")
    rows = [("best", data["best"]), ("baseline", data["baseline"]), *data["compare"].items()]
    rows = [
        (name, row) for name, row in (*rows, (data["numpy_is"], {"wall_s": data["numpy_s"]})) if row
    ]
    lines += _table(rows, data["best"] and data["best"]["wall_s"])
    lines += [f"{name}: {_problem(row)}" for name, row in rows if row.get("problem")]
    lines += ["", "Times are measured with numpy on this computer. They are not device times."]
    return "\n".join([*lines, f"Run folder: {result.folder}"])


def _problem(row: Mapping[str, Any]) -> str:
    return f"would not run on the target: {row['problem']}" if row["verified"] else row["problem"]


def _in_words(title: str, compute: Mapping[str, Any]) -> list[str]:
    def count(number: int, unit: str) -> str:
        return f"{number} {unit}{'s' * (number > 1)}"

    lines = [f"  {title}on {' x '.join(count(n, level) for level, n in compute['units'].items())}"]
    for name, found in compute["classes"].items():
        parts = [count(n, level) for level, n in found["levels"].items() if n > 1]
        parts += [f"{found['host']} launches"] * (found["host"] > 1)
        parts.append(f"{found['kernel']} in a leaf")
        size = prod(found["levels"].values()) * found["host"] * found["kernel"]
        padded = f" padded to {size}" * (size > found["extent"])
        staged = f", staged {found['tile']} at a time" if found["tile"] else ""
        lines.append(
            f"    {name} ({found['kind']}, {found['extent']}{padded}): {' x '.join(parts)}{staged}"
        )
    notes = [f"tile loops {', '.join(compute['loop_order'])}"] if compute["loop_order"] else []
    notes += [f"{entry['name']} is shared" for entry in compute["sharing"] if entry["level"]]
    notes += [f"partials of {compute['combine']} are combined on the device"] * bool(
        compute["combine"]
    )
    return lines + [f"    {'; '.join(notes)}"] * bool(notes)


def _table(rows: Sequence[tuple[str, Mapping[str, Any]]], best: float | None) -> list[str]:
    columns = {
        "wall time": ("wall_s", format_time),
        "vs best": ("wall_s", lambda time: f"{time / best:.2f}x" if best else ""),
        "set-up": ("setup_s", format_time),
        "moved": ("bytes_moved", format_bytes),
        "occupancy": ("occupancy", "{:.1%}".format),
    }
    cells = [["", *(name for name, _ in rows)]]
    for title, (key, show) in columns.items():
        column = ["" if row.get(key) is None else show(row[key]) for _, row in rows]
        cells += [[title, *column]] if any(column) else []
    widths = [max(map(len, column)) for column in cells]
    aligned = [
        [c.rjust(w) if n else c.ljust(w) for c in column]
        for n, (column, w) in enumerate(zip(cells, widths, strict=True))
    ]
    return ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
