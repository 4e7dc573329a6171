"""Writing an experiment's tables to `results/`, with the machine that made them."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from autosched.computer import machine

RESULTS = Path(__file__).parents[1] / "results"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def setting() -> str:
    return (
        f"{machine()}, one BLAS thread, Python {platform.python_version()}, xDSL {version('xdsl')}"
    )


def publish(script: str, title: str, *sections: str) -> None:
    name = Path(script).stem
    origin = f"Made by `python experiments/{name}.py` on: {setting()}."
    text = "\n\n".join([f"# {title}", origin, *sections]) + "\n"
    (RESULTS / f"{name}.md").write_text(text)
    print(text)
