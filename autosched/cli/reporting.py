"""The command `report`."""

from pathlib import Path
from typing import Literal

import click

import autosched
from autosched.cli.paths import PATH


@click.command()
@click.argument("folders", type=PATH, metavar="DIR...", nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", help="By default the first DIR.")
@click.option(
    "--format",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    default="png",
    help="Of the files in plots/.",
)
def report(
    folders: tuple[Path, ...], out: Path | None, format: Literal["png", "svg", "pdf"]
) -> None:
    """Draw a run or a sweep, or compare runs: plots/ and report.html."""
    click.echo(autosched.report(*folders, out=out, format=format))
