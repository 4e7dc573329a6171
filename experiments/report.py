"""Writing an experiment's tables to `results/`, with the machine that made them."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine() -> str:
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).split(":")[1].strip()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "xdsl"))
    return f"{processor}, one BLAS thread, Python {platform.python_version()}, {libraries}"


def publish(script: str, title: str, *sections: str) -> None:
    name = Path(script).stem
    origin = f"Made by `python experiments/{name}.py` on: {machine()}."
    text = "\n\n".join([f"# {title}", origin, *sections]) + "\n"
    (RESULTS / f"{name}.md").write_text(text)
    print(text)
