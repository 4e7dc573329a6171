"""One sweep: from its file to its folder."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

from joblib import cpu_count

from autosched.api.reporting import report
from autosched.config.config import ConfigSource
from autosched.errors import InputError
from autosched.objectives.registry import objective_of
from autosched.store.checkpoints import CHECKPOINTS, Checkpoints
from autosched.store.folder import locked
from autosched.store.manifest import MANIFEST
from autosched.sweeps.folder import SweepFolder, check_folder
from autosched.sweeps.grid import Grid, read_grid
from autosched.sweeps.moved import with_stored_workloads
from autosched.sweeps.objectives import with_begun_objectives
from autosched.sweeps.preflight import preflight
from autosched.sweeps.running import Job, Outcome, run_locally

SweepProgress = Callable[[int, int, int], object]

_SECONDS_BETWEEN_WRITES = 1
_MOST_WARNINGS = 10

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class Sweep:
    """What a sweep found."""

    folder: Path
    keys: list[str]
    """The dotted keys that its cells set."""
    cells: list[dict[str, Any]]
    """The rows of `summary.csv`."""


def sweep(
    sweep: ConfigSource,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    scheduler: str | None = None,
    progress: SweepProgress | None = None,
) -> Sweep:
    """Tune every cell, and write the sweep folder. Call again to do what is missing.

    `sweep` is a YAML file, or a mapping of the same shape. `jobs` cells run at a time, here or
    on the Dask cluster at the address `scheduler`. `progress` is called with the cells that
    have ended, all cells, and those that failed. A dry run only validates, and writes nothing.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs {jobs}: expected at least 1")
    if scheduler is not None and find_spec("distributed") is None:
        raise InputError("--scheduler needs Dask: pip install 'autosched[cluster]'")
    grid = read_grid(sweep)
    check_folder(path := grid.output if out is None else Path(out))
    if isinstance(sweep, str | Path) and Path(sweep).resolve().parent == path.resolve():
        grid = with_stored_workloads(grid, path)
    grid = with_begun_objectives(grid, path)
    with ExitStack() as stack:
        checkpoints = stack.enter_context(_checkpoints_of(path, dry_run))
        preflights = preflight(grid.cells, path, checkpoints)
        for warning in _warnings(grid, 1 if scheduler else jobs or 1):
            _log.warning(warning)
        if dry_run:
            return Sweep(path, grid.keys, SweepFolder(path, grid, preflights).table)
        run = _runner(stack, scheduler, jobs, grid)
        folder = SweepFolder(path, grid, preflights)
        left = [
            Job(cell.name, cell.config, path / cell.name, preflights[cell.name])
            for cell in grid.cells
            if folder.rows[cell.name]["state"] == "pending"
        ]
        folder.begin()
        _collect(run(left) if left else iter(()), folder, progress or (lambda *_: None))
        for warning in _caveats(grid, folder):
            _log.warning(warning)
        report(path)
    return Sweep(path, grid.keys, folder.table)


@contextmanager
def _checkpoints_of(path: Path, dry_run: bool) -> Iterator[Checkpoints]:
    """Lock the sweep's folder, and give its checkpoints, which last until the sweep has ended."""
    has_ended_before = (path / MANIFEST).exists() and not (path / CHECKPOINTS).exists()
    with (
        TemporaryDirectory(prefix="autosched-") if dry_run else locked(path) as scratch,
        Checkpoints.for_command(Path(scratch or path)) as checkpoints,
    ):
        try:
            yield checkpoints
        except InputError:
            if has_ended_before:  # A sweep that is refused is left as it is.
                checkpoints.clear()
            raise
        checkpoints.clear()


def _runner(
    stack: ExitStack, scheduler: str | None, count: int | None, grid: Grid
) -> Callable[[list[Job]], Iterator[Outcome]]:
    if scheduler is None:
        return lambda jobs: stack.enter_context(run_locally(jobs, count or 1))
    from autosched.sweeps.cluster import connected, run_on_cluster  # Dask is an extra.

    client = stack.enter_context(connected(scheduler))
    return partial(run_on_cluster, client, count=count, folder=grid.folder)


def _collect(outcomes: Iterator[Outcome], folder: SweepFolder, progress: SweepProgress) -> None:
    total, done, failed = len(folder.rows), len(folder.names("complete")), 0
    said, written = set[str](), monotonic()
    progress(done, total, failed)
    try:
        for outcome in outcomes:
            folder.record(outcome.name, outcome.problem)
            done, failed = done + 1, failed + bool(outcome.problem)
            for warning in outcome.warnings:
                if warning not in said and len(said) < _MOST_WARNINGS:
                    said.add(warning)
                    _log.warning("%s: %s", outcome.name, warning)
            if monotonic() > written + _SECONDS_BETWEEN_WRITES:
                folder.write()
                written = monotonic()
            progress(done, total, failed)
    except BaseException:
        with suppress(OSError):
            folder.write()
        raise
    folder.write()


def _warnings(grid: Grid, jobs: int) -> Iterator[str]:
    timed = [cell.config for cell in grid.cells if objective_of(cell.config).timed]
    targets = [config.target for config in timed if not objective_of(config).needs_model]
    if any(target != targets[0] for target in targets):
        yield (
            "the target varies under objective: wall, which times this computer and not the "
            "device; to compare targets, use objective: simulated"
        )
    if timed and min(jobs, len(timed)) > cpu_count():
        yield f"{cpu_count()} of {jobs} jobs run while cells are timed, for lack of cores"


def _caveats(grid: Grid, folder: SweepFolder) -> Iterator[str]:
    """Yield why the cells may not compare."""
    if len(folder.machines) > 1:
        names = "; ".join(sorted(folder.machines))
        yield f"the wall times come from unlike machines, and do not compare: {names}"
    if any(folder.rows[c.name].get("trials", 0) > c.config.search.trials for c in grid.cells):
        yield "some cells keep more trials than are now asked for; summary.csv has their counts"
