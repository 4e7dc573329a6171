"""Tables in plain text."""

from collections.abc import Callable, Mapping
from typing import Any

from autosched.store.result_tables import Table


def cell(key: str, show: Callable[[Any], str]) -> Callable[[Mapping[str, Any]], str | None]:
    return lambda row: None if row.get(key) is None else show(row[key])


def lines_of(table: Table) -> list[str]:
    names, *others = zip(table.titles, *table.rows, strict=True)
    columns = [[name.ljust(max(map(len, names))) for name in names]]
    columns += [[text.rjust(max(map(len, x))) for text in x] for x in others if any(x[1:])]
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)] if table.rows else []
