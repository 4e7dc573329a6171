"""A sweep folder that has moved away from its workloads resumes from its cells' own programs."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autosched.config.config import Config, load_config
from autosched.errors import InputError
from autosched.store.folder import JOURNAL
from autosched.sweeps.grid import Cell, Grid


def with_stored_workloads(grid: Grid, path: Path) -> Grid:
    """Point each cell whose workload file is gone at a run of that workload in the folder `path`.

    A cell that has not started may take the run of another cell.
    """
    runs: dict[str, Config] = {}
    for cell in grid.cells:
        if _is_gone(cell.config) and (path / cell.name / JOURNAL).is_file():
            with suppress(InputError):  # The cell then reports its missing file.
                stored = load_config(path / cell.name / "config.yaml")
                runs.setdefault(_inputs_of(stored), stored)

    def redirected(cell: Cell) -> Cell:
        stored = runs.get(_inputs_of(cell.config)) if runs else None
        return replace(cell, config=_reading_from(stored, cell.config)) if stored else cell

    return replace(grid, cells=list(map(redirected, grid.cells)))


def _is_gone(config: Config) -> bool:
    source = config.workload.source_file
    return source is not None and not os.path.exists(config.folder / source)


def _inputs_of(config: Config) -> str:
    """Return a key that is equal for configs with the same workload and schedules to compare."""
    workload = config.workload.with_paths(lambda path: os.path.realpath(config.folder / path))
    compared = sorted((name, os.path.realpath(path)) for name, path in config.compare.items())
    return f"{workload!r} {compared}"


def _reading_from(run: Config, config: Config) -> Config:
    """Return `config` as if it stood in the run's folder, whose copies it can then fall back on."""
    objective = config.sections.objective
    if not isinstance(objective, str):
        objective = objective.model_copy(update={"folder": str(config.command_folder)})
    sections = config.sections.model_copy(
        update={"objective": objective, "compare": run.sections.compare}
    )
    return replace(config, folder=run.folder, workload=run.workload, sections=sections)
