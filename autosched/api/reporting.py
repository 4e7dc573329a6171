"""Pictures and `report.html`, from stored files alone."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from autosched.errors import InputError, suggest
from autosched.files import write_output
from autosched.store.folder import JOURNAL, REPORT, expect_folder
from autosched.store.manifest import MANIFEST
from autosched.store.stored_run import StoredRun, read_run
from autosched.store.stored_sweep import read_sweep

if TYPE_CHECKING:
    from xdsl.dialects import func

    from autosched.plots.style import Picture

FORMATS = ("png", "svg", "pdf")
_OWN_PICTURE = re.compile(
    r"schedule(-\d)?|call_time|timeline|breakdown|tasks|convergence(-device)?|spread|choices|front"
    r"|roofline|energy_front(-\d)?"
    r"|(scaling|heat)(-(workload|target|space|objective|verify|search|compare)(\.[\w.]+)?){1,2}"
    r"(-wall|-device|-energy|-command)?|speedups(-wall|-device|-energy|-command)?"
)


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    format: Literal["png", "svg", "pdf"] = "png",
) -> Path:
    """Write `plots/` and `report.html` for a run, a sweep or several runs. Returns the latter.

    They go into `out`: by default the first folder.
    """
    return write_report(folders, out, format)


def write_report(
    folders: Sequence[str | Path],
    out: str | Path | None,
    format: str,
    scheduled: "func.FuncOp | None" = None,
) -> Path:
    """Do what `report` does. `scheduled` is the winner of a single run, if it is at hand."""
    paths = list({os.path.realpath(folder): Path(folder) for folder in folders}.values())
    if (suffix := format.lower()) not in FORMATS:
        raise InputError(f"there is no picture format '{format}'; {suggest(suffix, FORMATS)}")
    if not paths:
        raise InputError("name the folder of a run or a sweep")
    for path in paths:
        if len(paths) > 1 and os.path.isfile(path / MANIFEST):
            raise InputError(f"{path}: only runs can be compared; report on this sweep by itself")
        expect_folder(path, "a run or a sweep", JOURNAL, MANIFEST)
    target = Path(out) if out is not None else paths[0]
    is_first = os.path.realpath(target) == os.path.realpath(paths[0])
    if not is_first and any(os.path.isfile(target / name) for name in (JOURNAL, MANIFEST)):
        raise InputError(f"{target}: this would replace its own report; choose another --out")

    from autosched.plots.markup import figure, is_page

    pictures, page = _contents(paths, scheduled)
    files = {f"{picture.name}.{suffix}": picture.file(suffix) for picture in pictures}
    if not (is_first or is_page(target / REPORT)):
        for name in (REPORT, *(f"plots/{name}" for name in files)):
            if os.path.lexists(target / name):
                raise InputError(
                    f"{target}: it holds no report of autosched's, and this one would replace its "
                    f"{name}; choose another --out"
                )
    figures = {
        picture.name: figure(picture.file("png"), "png", picture.caption)
        if suffix == "pdf"
        else figure(content, suffix, picture.caption)
        for picture, content in zip(pictures, files.values(), strict=True)
    }
    text = page(figures)
    for name, content in files.items():
        write_output(target / "plots" / name, content)
    write_output(target / REPORT, text.encode(errors="replace"))
    for old in (target / "plots").glob(f"*.{suffix}") if is_first and len(paths) == 1 else ():
        if old.name not in files and _OWN_PICTURE.fullmatch(old.stem):  # It is out of date.
            old.unlink()
    return target / REPORT


def _contents(
    paths: Sequence[Path], scheduled: "func.FuncOp | None"
) -> tuple[list["Picture"], Callable[[Mapping[str, str]], str]]:
    """Return the pictures, and what makes the page from their HTML."""
    from autosched.ir.text.mlir import print_function
    from autosched.plots import gallery, pages  # matplotlib is slow to load.
    from autosched.plots.operands import winner_function

    if len(paths) > 1:
        runs = _named([read_run(path) for path in paths])
        return gallery.of_runs(runs), partial(pages.comparison_page, runs)
    if (paths[0] / MANIFEST).is_file():
        sweep = read_sweep(paths[0])
        return gallery.of_sweep(sweep), partial(pages.sweep_page, sweep)
    run = read_run(paths[0])
    function = scheduled if scheduled and run.is_finished else winner_function(run)
    text = function and (
        run.text("scheduled.mlir") if run.is_finished else print_function(function)
    )
    return gallery.of_run(run, function), partial(pages.run_page, run, text)


def _named(runs: Sequence[StoredRun]) -> dict[str, StoredRun]:
    """Name runs by as much of the end of their paths as tells them apart."""
    parts, length = [Path(os.path.abspath(run.folder)).parts for run in runs], 1
    while len({path[-length:] for path in parts}) < len(runs):
        length += 1
    return {"/".join(path[-length:]): run for path, run in zip(parts, runs, strict=True)}
