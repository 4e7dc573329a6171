"""The files of a sweep, and which of its cells are left to do."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autosched.errors import InputError
from autosched.files import as_csv, write_file
from autosched.store.folder import JOURNAL
from autosched.store.stored_sweep import MANIFEST
from autosched.store.trial import TIMES
from autosched.sweeps.grid import Cell, Grid
from autosched.sweeps.summary import columns, figures, read_json
from autosched.sweeps.survey import Survey
from autosched.targets.costs import values_of

FORMAT = 1
_STAMP = ".cell.json"
"""In a cell's folder: what it is a run of, and what it has finished."""


def _identity(cell: Cell, survey: Survey) -> dict[str, object]:
    """What must stay the same for a cell's trials to count."""
    config, target = cell.config, cell.config.target
    model = [target.costs and values_of(target.costs), config.workload.operand_bits]
    return {
        "workload": survey.fingerprint,
        "target": target.model_dump_json(include={"hierarchy"}, exclude_defaults=True),
        "space": config.space.model_dump_json(),
        "objective": [config.objective, *(Path(word).name for word in config.command)],
        "device model": model,
        "seed": config.search.seed,
        "sampler": config.search.sampler,
    }


def _goal(cell: Cell, survey: Survey) -> dict[str, Any]:
    """What a run can be brought up to."""
    search, verify = cell.config.search, cell.config.sections.verify
    return {"trials": search.trials, "others": [search.timeout, verify, survey.compared]}


class SweepFolder:
    """Making one changes nothing on disk."""

    def __init__(self, path: Path, grid: Grid, surveys: Mapping[str, Survey]) -> None:
        self.path, self._grid, self._surveys = path, grid, surveys
        self._cells = {cell.name: cell for cell in grid.cells}
        self._keys = {c.name: {key: c.value_of(key) for key in grid.keys} for c in grid.cells}
        self.machines: set[str] = set()
        """Those on which cells were timed."""
        self.rows = {cell.name: self._row(cell, self._state(cell)) for cell in grid.cells}

    def names(self, state: str) -> list[str]:
        return [name for name, row in self.rows.items() if row["state"] == state]

    def _state(self, cell: Cell) -> str:
        folder, survey = self.path / cell.name, self._surveys[cell.name]
        if not self._has_trials(cell):
            return "pending"
        stamp = read_json(folder / _STAMP)
        for key, value in _identity(cell, survey).items():
            if stamp.get("identity", {}).get(key, value) != value:
                raise InputError(
                    f"{folder}: this cell holds a run of another {key}, so the sweep is left as "
                    "it is; choose another folder with --out, or delete the cells to do again"
                )
        done, goal, result = stamp.get("done"), _goal(cell, survey), self._result(cell)
        is_met = done and done["trials"] >= goal["trials"] and done["others"] == goal["others"]
        return "complete" if is_met and result.get("interrupted") is False else "pending"

    def _result(self, cell: Cell) -> dict[str, Any]:
        return read_json(self.path / cell.name / "result.json")

    def _has_trials(self, cell: Cell) -> bool:
        return (self.path / cell.name / JOURNAL).exists() and not self._is_barren(cell)

    def _is_barren(self, cell: Cell) -> bool:
        trials = self._result(cell).get("trials", {})
        return bool(trials.get("failed")) and not trials.get("measured")

    def _row(self, cell: Cell, state: str, problem: str | None = None) -> dict[str, Any]:
        row = {"cell": cell.name, "objective": cell.config.objective, **self._keys[cell.name]}
        if state == "complete":
            row |= figures(self.path / cell.name, result := self._result(cell))
            if "wall_s" in TIMES[cell.config.objective]:
                self.machines |= {result["machine"], *result["other_machines"]}
        return row | {"state": state, "problem": problem}

    def begin(self) -> None:
        """A run whose every trial failed starts afresh, since resuming would try none again."""
        self.write()
        write_file(self.path / "sweep.yaml", self._grid.filled_in)
        for cell in map(self._cells.__getitem__, self.names("pending")):
            if self._is_barren(cell):
                shutil.rmtree(self.path / cell.name)
            self._stamp(cell, is_done=False)

    def record(self, name: str, problem: str | None) -> None:
        cell = self._cells[name]
        self._stamp(cell, is_done=problem is None)
        self.rows[name] = self._row(cell, "failed" if problem else "complete", problem)

    def _stamp(self, cell: Cell, is_done: bool) -> None:
        survey = self._surveys[cell.name]
        done = _goal(cell, survey) if is_done else None
        stamp = {"identity": _identity(cell, survey), "done": done}
        write_file(self.path / cell.name / _STAMP, json.dumps(stamp))

    @property
    def table(self) -> list[dict[str, Any]]:
        levels = [level.name for c in self._grid.cells for level in c.config.target.hierarchy]
        header = columns(self._grid.keys, levels)
        return [{column: row.get(column) for column in header} for row in self.rows.values()]

    def write(self) -> None:
        named, rows = self._grid.keys, self.table
        cells = [
            {
                "name": row["cell"],
                "keys": {k: v for k, v in self._keys[row["cell"]].items() if v is not None},
                "state": row["state"],
                "problem": row["problem"],
            }
            for row in rows
        ]
        varied = [key for key in named if len({row[key] for row in rows}) > 1]
        index = {"format": FORMAT, "keys": varied or named, "cells": cells}
        write_file(self.path / MANIFEST, json.dumps(index, indent=2) + "\n")
        body = (
            [str(value).lower() if isinstance(value, bool) else value for value in row.values()]
            for row in rows
        )
        write_file(self.path / "summary.csv", as_csv([rows[0], *body]))


def check_folder(path: Path) -> None:
    """It must be new, or a sweep's."""
    if read_json(path / MANIFEST).get("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: a later version of autosched wrote this sweep")
    if (path / MANIFEST).exists() or any(path.glob(f"*/{_STAMP}")):
        return
    for name in ("sweep.yaml", "summary.csv", "report.html", "plots", JOURNAL):
        if (path / name).exists():
            raise InputError(
                f"{path}: this is not a sweep folder, and it has a {name}; "
                "choose another folder with --out"
            )
