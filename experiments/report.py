"""Writing an experiment's tables to `results/`, with the machine that made them."""

import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from autosched.computer import this_computer

RESULTS = Path(__file__).parents[1] / "results"


def outside_file(name: str) -> Path:
    """Return a file of public measurements, from the folder that the command line names."""
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2] / "shared"
    if not (folder / name).is_file():
        sys.exit(f"{folder / name}: not found; name the folder of the public measurements")
    return folder / name


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def setting() -> str:
    versions = f"Python {platform.python_version()}, xDSL {version('xdsl')}"
    return f"{this_computer()}, one BLAS thread, {versions}"


def show(script: str, title: str, *sections: str) -> str:
    """Print a benchmark whose figures only a developer needs, and return that text."""
    origin = f"Made by `python experiments/{Path(script).name}` on: {setting()}."
    print(text := "\n\n".join([f"# {title}", origin, *sections]) + "\n")
    return text


def publish(script: str, title: str, *sections: str) -> None:
    (RESULTS / f"{Path(script).stem}.md").write_text(show(script, title, *sections))
