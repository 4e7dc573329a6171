"""The schemas of stored CSV files: one row of `trials.csv`, and one of a sweep's `summary.csv`."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ValidationError

from autosched.errors import InputError
from autosched.files import read_text
from autosched.sheets import as_csv
from autosched.store.result import PHASES
from autosched.store.schema import MAX_BYTES, Seconds
from autosched.store.trial import Measure, Parameters, Trial

TABLE = "summary.csv"
TIME_COLUMNS: tuple[Measure, ...] = get_args(Measure)
PHASE_COLUMNS = tuple(f"{phase}_s" for phase in (*PHASES, "setup"))


class TrialRow(BaseModel):
    """A row of `trials.csv` or `pareto.csv`. The journal holds the same, so nothing reads it."""

    number: int
    schedule: str
    state: str
    wall_s: float | None
    device_s: float | None
    occupancy: float | None
    parameters: Parameters
    """Each decision has a column of its own."""
    task: str | None
    command_s: float | None
    problem: str | None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        candidate, measured = trial.candidate, vars(trial.measurement)
        return cls(
            number=trial.number,
            schedule=candidate.steps,
            parameters=candidate.parameters,
            task=trial.task or None,
            **{name: measured[name] for name in cls.model_fields if name in measured},
        )


def trials_as_csv(trials: Sequence[Trial]) -> str:
    """Return one row a trial. A column after the decisions appears only if some trial fills it."""
    rows, fields = [*map(TrialRow.of, trials)], list(TrialRow.model_fields)
    place = fields.index("parameters")
    header = [
        *fields[:place],
        *dict.fromkeys(decision for row in rows for decision in row.parameters),
        *(name for name in fields[place + 1 :] if any(getattr(row, name) for row in rows)),
    ]
    cells = (row.model_dump() | row.parameters for row in rows)
    return as_csv([header, *(map(row.get, header) for row in cells)])


class SummaryRow(BaseModel, extra="allow"):
    """A row of `summary.csv`. Its further columns are the sweep's keys, and `units.LEVEL`."""

    cell: str
    state: str | None = None
    objective: str | None = None
    wall_s: Seconds = None
    device_s: Seconds = None
    command_s: Seconds = None
    baseline_wall_s: Seconds = None
    baseline_device_s: Seconds = None
    baseline_command_s: Seconds = None
    numpy_s: Seconds = None
    scatter_s: Seconds = None
    kernel_s: Seconds = None
    gather_s: Seconds = None
    host_s: Seconds = None
    setup_s: Seconds = None
    occupancy: float | None = None
    verified: bool | None = None
    extrapolated: bool | None = None
    trials: int | None = None
    machine: str | None = None
    problem: str | None = None

    @classmethod
    def header(cls, keys: Sequence[str], levels: Sequence[str]) -> list[str]:
        first, *fields = cls.model_fields
        place, units = fields.index("verified"), (f"units.{level}" for level in levels)
        return list(dict.fromkeys([first, *keys, *fields[:place], *units, *fields[place:]]))


def summary_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return the table of these rows, each of which has every column of the header."""

    def cells(row: Mapping[str, Any]) -> list[object]:
        values = map(SummaryRow.model_validate(row).model_dump().get, row)
        return [str(value).lower() if isinstance(value, bool) else value for value in values]

    return as_csv([rows[0], *map(cells, rows)])


def read_summary(path: Path) -> dict[str, SummaryRow]:
    """Return the rows by their cells' names. Raise InputError if the file is damaged."""
    reader = csv.DictReader(io.StringIO(read_text(path, MAX_BYTES)), restval="")
    rows: dict[str, SummaryRow] = {}
    try:
        if not {"cell", "state"} <= set(reader.fieldnames or ()):
            raise csv.Error("the columns 'cell' and 'state' are missing")
        for row in reader:
            filled = {key: text.strip() for key, text in row.items() if key and text.strip()}
            rows[row["cell"]] = SummaryRow.model_validate(filled | {"cell": row["cell"]})
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: the file is damaged ({error})") from None
    except ValidationError as error:
        column, text = str(error.errors()[0]["loc"][0]), error.errors()[0]["input"]
        flags = ("verified", "extrapolated")
        other = "true or false" if column in flags else "a number"
        expected = "seconds" if column.endswith("_s") else other
        raise InputError(
            f"{path}:{reader.line_num}: {column}: expected {expected}, not '{text[:40]}'"
        ) from None
    return rows
