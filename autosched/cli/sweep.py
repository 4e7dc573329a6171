"""The command `sweep`, and what it prints."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import autosched
from autosched.cli.paths import PATH
from autosched.formatting import format_rate, plural

if TYPE_CHECKING:
    from autosched import Sweep

_MOST_ROWS = 40
_MOST_PROBLEMS = 10


@click.command()
@click.argument("file", type=PATH, metavar="SWEEP")
@click.option("--jobs", type=int, metavar="N", help="Cells to run at a time.")
@click.option("--out", type=PATH, metavar="DIR", help="The sweep folder.")
@click.option("--dry-run", is_flag=True, help="Validate and list the cells, and run none.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster.")
def sweep(file: Path, dry_run: bool, **options: Any) -> None:
    """Tune every cell of a grid of configs. Run again to do what is missing."""
    from autosched.cli.progress import counter

    with counter("cells") as count:
        found = autosched.sweep(
            file,
            dry_run=dry_run,
            progress=lambda done, total, failed: count(done, total, f"({failed} failed)"),
            **options,
        )
    click.echo(_listing(found, dry_run))
    failed = [row for row in found.cells if row["state"] == "failed"]
    for row in failed[:_MOST_PROBLEMS]:
        click.echo(f"error: the cell {row['cell']} failed: {row['problem']}", err=True)
    sys.exit(1 if failed else 0)


def _listing(found: "Sweep", dry_run: bool) -> str:
    from autosched.cli.tables import cell, lines_of
    from autosched.store.result_tables import sweep_cell, sweep_columns, tabulate

    columns = {key: cell(key, str) for key in (*found.keys, "state")}
    for key, title in sweep_columns(row["objective"] for row in found.cells).items():
        columns[title] = lambda row, x=key: sweep_cell(x, row.get(x), row["extrapolated"])
    columns["tokens/s"] = cell("tokens_per_s", format_rate)
    rows = [(row["cell"] if dry_run else "", row) for row in found.cells]
    lines = [*lines_of(tabulate(rows, columns)), ""] if dry_run or len(rows) <= _MOST_ROWS else []
    if lines and any(row["extrapolated"] for row in found.cells):
        lines.append("* Extrapolated from constants that no measurement covers.")
    if lines and any(row["device_s"] for row in found.cells):
        lines.append("A device time is simulated or modelled. It is not a hardware time.")
    states = Counter(row["state"] for row in found.cells)
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    lines.append(f"{plural(len(rows), 'cell')}: {counts}")
    files = {"Summary": found.folder / "summary.csv", "Report": found.folder / "report.html"}
    lines += [f"{title}: {path}" for title, path in files.items() if path.exists() and not dry_run]
    return "\n".join(lines)
