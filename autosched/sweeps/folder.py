"""The files of a sweep, and which of its cells are left to do."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autosched.digests import file_digest, text_digest
from autosched.driver.identity import RunIdentity
from autosched.errors import InputError
from autosched.files import remove_drafts, write_file
from autosched.objectives.registry import objective_of
from autosched.store.folder import JOURNAL, REPORT_FILES, WINNER_FILES
from autosched.store.journal import read_identity, read_trials
from autosched.store.manifest import (
    MANIFEST,
    STAMP,
    Goal,
    Manifest,
    ManifestEntry,
    Sampling,
    Stamp,
)
from autosched.store.result import RESULT, Summary
from autosched.store.schema import FORMAT
from autosched.store.tables import TABLE, SummaryRow, summary_as_csv
from autosched.sweeps.grid import Cell, Grid
from autosched.sweeps.preflight import Preflight
from autosched.sweeps.summary import figures

_FILES = ("sweep.yaml", TABLE, *REPORT_FILES)


class SweepFolder:
    """Making one changes nothing on disk."""

    def __init__(self, path: Path, grid: Grid, preflights: Mapping[str, Preflight]) -> None:
        self.path, self._grid, self._preflights = path, grid, preflights
        self._cells = {cell.name: cell for cell in grid.cells}
        self._keys = {c.name: {key: c.value_of(key) for key in grid.keys} for c in grid.cells}
        self.machines: set[str] = set()
        """The computers on which cells were timed."""
        self.rows = {cell.name: self._row(cell, self._state(cell)) for cell in grid.cells}

    def names(self, state: str) -> list[str]:
        return [name for name, row in self.rows.items() if row["state"] == state]

    def _state(self, cell: Cell) -> str:
        """Raise InputError if the cell's folder holds another run."""
        folder, config = self.path / cell.name, cell.config
        if not (folder / JOURNAL).exists() or self._all_failed(cell):
            return "pending"
        try:
            stored = read_identity(folder / JOURNAL)
        except InputError:  # The cell fails by itself, with this message.
            return "pending"
        identity = RunIdentity(config, objective_of(config), self._preflights[cell.name].origin)
        stamp, goal = Stamp.read_if_sound(folder / STAMP), self._goal(cell)
        changes = identity.changes(stored) if stored else []
        if stamp:
            changes += [key for key, old in stamp.identity if old != getattr(config.search, key)]
        if changes:
            raise InputError(
                f"{folder}: this cell holds a run of another {changes[0]}, so the sweep is left "
                "as it is; choose another folder with --out, or delete the cells to do again"
            )
        done, summary = stamp and stamp.done, self._summary(cell)
        if not (stored and done and summary) or summary.interrupted:
            return "pending"
        if stamp and stamp.winner not in (None, _winner_digest(folder)):
            return "pending"  # Resuming writes them again.
        is_met = done.trials >= goal.trials and done.others == goal.others
        return "complete" if is_met and not identity.needs_repricing(stored) else "pending"

    def _goal(self, cell: Cell) -> Goal:
        config, compared = cell.config, self._preflights[cell.name].compared
        others = (config.search.timeout, config.sections.verify, compared)
        return Goal(trials=config.search.trials, others=others)

    def _summary(self, cell: Cell) -> Summary | None:
        return Summary.read_if_sound(self.path / cell.name / RESULT)

    def _all_failed(self, cell: Cell) -> bool:
        """Whether the cell has trials, none of which ever gave a time."""
        summary, journal = self._summary(cell), self.path / cell.name / JOURNAL
        if not summary or summary.trials.get("measured") or not summary.trials.get("failed"):
            return False
        return not any(x.measurement.state in ("complete", "unfit") for x in read_trials(journal))

    def _row(self, cell: Cell, state: str, problem: str | None = None) -> dict[str, Any]:
        row = {"cell": cell.name, "objective": cell.config.objective, **self._keys[cell.name]}
        if state == "complete":
            summary = Summary.read(self.path / cell.name / RESULT)
            row |= figures(self.path / cell.name, summary)
            if objective_of(cell.config).timed and summary.machine:
                self.machines |= {summary.machine, *summary.other_machines}
        return row | {"state": state, "problem": problem}

    def begin(self) -> None:
        """A run whose every trial failed starts afresh, since resuming would try none again."""
        remove_drafts(self.path, (MANIFEST, *_FILES))
        remove_drafts(self.path / "plots")
        self.write()
        write_file(self.path / "sweep.yaml", self._grid.filled_in(self.path))
        for name in self.names("pending"):
            if self._all_failed(self._cells[name]):
                shutil.rmtree(self.path / name)
            self._stamp(self._cells[name], is_done=False)

    def record(self, name: str, problem: str | None) -> None:
        cell = self._cells[name]
        self._stamp(cell, is_done=problem is None)
        self.rows[name] = self._row(cell, "failed" if problem else "complete", problem)

    def _stamp(self, cell: Cell, is_done: bool) -> None:
        sampling = Sampling(seed=cell.config.search.seed, sampler=cell.config.search.sampler)
        stamp = Stamp(identity=sampling, done=self._goal(cell) if is_done else None)
        if is_done:
            stamp.winner = _winner_digest(self.path / cell.name)
        stamp.write(self.path / cell.name / STAMP)

    @property
    def table(self) -> list[dict[str, Any]]:
        levels = [level.name for c in self._grid.cells for level in c.config.target.hierarchy]
        header = SummaryRow.header(self._grid.keys, levels)
        return [{column: row.get(column) for column in header} for row in self.rows.values()]

    def write(self) -> None:
        named, rows = self._grid.keys, self.table
        cells = [
            ManifestEntry(
                name=row["cell"],
                keys={k: v for k, v in self._keys[row["cell"]].items() if v is not None},
                state=row["state"],
                problem=row["problem"],
            )
            for row in rows
        ]
        varied = [key for key in named if len({row[key] for row in rows}) > 1]
        Manifest(format=FORMAT, keys=varied or named, cells=cells).write(self.path / MANIFEST)
        write_file(self.path / TABLE, summary_as_csv(rows))


def _winner_digest(folder: Path) -> str:
    paths = (folder / name for name in WINNER_FILES)
    return text_digest(" ".join(file_digest(x) if x.is_file() else "" for x in paths))


def check_folder(path: Path) -> None:
    """Raise InputError unless the folder is new, or holds a sweep that this version can resume."""
    Manifest.read_if_sound(path / MANIFEST)
    if (path / MANIFEST).exists() or any(path.glob(f"*/{STAMP}")):
        return
    for name in (*_FILES, JOURNAL):
        if (path / name).exists():
            raise InputError(
                f"{path}: this is not a sweep folder, and it has a {name}; "
                "choose another folder with --out"
            )
