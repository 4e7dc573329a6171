"""Tables in plain text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autosched.formatting import format_time

Row = Mapping[str, Any]
Columns = Mapping[str, Callable[[Row], str | None]]


def cell(key: str, show: Callable[[Any], str]) -> Callable[[Row], str | None]:
    return lambda row: None if row.get(key) is None else show(row[key])


def table(rows: Sequence[tuple[str, Row]], columns: Columns) -> list[str]:
    """Columns that are empty are left out."""
    cells = [["", *(name for name, _ in rows)]]
    for title, show in columns.items():
        column = [show(row) or "" for _, row in rows]
        cells += [[title, *column]] if any(column) else []
    widths = [max(map(len, column)) for column in cells]
    aligned = [
        [c.rjust(w) if n else c.ljust(w) for c in column]
        for n, (column, w) in enumerate(zip(cells, widths, strict=True))
    ]
    return ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]


def device_time(row: Row) -> str | None:
    """Format a row's modelled time, with a star if it is extrapolated."""
    if not row.get("device_s"):
        return None
    return format_time(row["device_s"]) + ("*" if row["extrapolated"] else "")
