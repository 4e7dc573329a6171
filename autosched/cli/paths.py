"""The type of a path on the command line. Our own messages say what is wrong with a file."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
