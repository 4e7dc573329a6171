"""A sweep folder, read back from `sweep.json` and `summary.csv`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from autosched.errors import InputError
from autosched.store.folder import expect_folder
from autosched.store.manifest import MANIFEST, Manifest, as_text
from autosched.store.measures import HOST_ALONE
from autosched.store.tables import MEASURE_COLUMNS, TABLE, SummaryRow, read_summary
from autosched.store.trial import MEASURES

SEED = "search.seed"
UNSET = "base"
"""The value of a key that a case leaves alone."""

_QUANTITY = re.compile(r"(\d[\d_]*\.?\d*(?:e[+-]?\d+)?)\s*(?:([kmgt])(i?)b?|b)?", re.IGNORECASE)


@dataclass(frozen=True)
class StoredCell:
    name: str
    keys: Mapping[str, str]
    state: str
    objective: str
    times: Mapping[str, float]
    """By column, such as `wall_s` and `baseline_wall_s`. Only a complete cell has any."""
    uses_device: bool
    """False if the winner leaves every op on the host."""
    is_extrapolated: bool
    is_verified: bool
    machine: str
    problem: str

    def speedup(self, time: str) -> float | None:
        best, baseline = self.times.get(time), self.times.get(f"baseline_{time}")
        return baseline / best if best and baseline else None


@dataclass(frozen=True)
class StoredSweep:
    folder: Path
    keys: list[str]
    cells: list[StoredCell]

    @property
    def times(self) -> list[str]:
        """The times that some cell was tuned for."""
        tuned_for = {
            measure
            for name, measures in MEASURES.items()
            for measure in measures
            if any(cell.objective == name and measure in cell.times for cell in self.cells)
        }
        return [time for time in MEASURE_COLUMNS if time in tuned_for]

    @property
    def machines(self) -> list[str]:
        """The computers on which wall times were taken."""
        return list(
            dict.fromkeys(c.machine for c in self.cells if c.machine and "wall_s" in c.times)
        )


def quantity(value: str) -> float | None:
    """
    >>> quantity("64KiB"), quantity("1e3"), quantity("i32")
    (65536.0, 1000.0, None)
    """
    if not (match := _QUANTITY.fullmatch(value.strip())):
        return None
    power = " kmgt".index((match[2] or " ").lower())
    number = float(match[1].replace("_", "")) * (1024 if match[3] else 1000) ** power
    return number if isfinite(number) else None


def in_order(values: Iterable[str]) -> list[str]:
    """Sort numbers and sizes by value, and then words as they were typed."""
    distinct = list(dict.fromkeys(values))
    return sorted(distinct, key=lambda value: (quantity(value) is None, quantity(value) or 0))


def read_sweep(folder: Path) -> StoredSweep:
    expect_folder(folder, "a sweep", MANIFEST)
    manifest, path = Manifest.read(folder / MANIFEST), folder / TABLE
    rows = read_summary(path) if path.exists() else {}
    cells: list[StoredCell] = []
    for entry in manifest.cells:
        row = rows.get(entry.name) or rows.get(f"'{entry.name}")
        if row is None and entry.state == "complete":
            raise InputError(f"{path}: it lacks the cell {entry.name}; run the sweep again")
        row = row or SummaryRow(cell=entry.name)
        state = row.state or entry.state
        cell = StoredCell(
            entry.name,
            {key: as_text(entry.keys.get(key, UNSET)) for key in manifest.keys},
            state,
            row.objective or "",
            _times(row) if state == "complete" else {},
            row.kernel_s != 0,
            bool(row.extrapolated),
            bool(row.verified),
            row.machine or "",
            entry.problem or row.problem or "",
        )
        cells.append(cell)
    return StoredSweep(folder, manifest.keys, cells)


def _times(row: SummaryRow) -> dict[str, float]:
    baselines = (f"baseline_{time}" for time in MEASURE_COLUMNS)
    columns = (*MEASURE_COLUMNS, *baselines, *HOST_ALONE.values())
    return {column: seconds for column in columns if (seconds := getattr(row, column))}
