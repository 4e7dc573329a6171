"""Pictures and `report.html`, from stored files alone."""

import html
from pathlib import Path

from autosched.files import read_text, write_output


def report(folder: str | Path) -> Path:
    """Write `report.html` for a run or a sweep, and return its path."""
    folder = Path(folder)
    name = "summary.csv" if (folder / "sweep.json").exists() else "trials.csv"
    text = html.escape(read_text(folder / name, 1 << 30))
    write_output(folder / "report.html", f"<!doctype html><meta charset=utf-8><pre>{text}</pre>")
    return folder / "report.html"
