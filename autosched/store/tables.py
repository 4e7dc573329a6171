"""The schemas of stored CSV files: one row of `trials.csv`, and one of a sweep's `summary.csv`."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from autosched.errors import InputError
from autosched.files import read_text
from autosched.sheets import as_csv
from autosched.store.result import PHASES
from autosched.store.schema import MAX_BYTES, Joules, Seconds
from autosched.store.trial import Measure, Trial

TABLE = "summary.csv"
MEASURE_COLUMNS: tuple[Measure, ...] = get_args(Measure)
PHASE_COLUMNS = tuple(f"{phase}_s" for phase in (*PHASES, "setup"))


def trials_as_csv(trials: Sequence[Trial]) -> str:
    """Return `trials.csv` or `pareto.csv`. The journal holds the same, so nothing reads them."""
    rows = [
        {"number": x.number, "schedule": x.candidate.steps, "task": x.task}
        | vars(x.measurement)
        | x.candidate.parameters
        for x in trials
    ]
    header = ["number", "schedule", "state", "wall_s", "device_s", "occupancy"]
    header += dict.fromkeys(decision for trial in trials for decision in trial.candidate.parameters)
    optional = ("task", "energy_j", "command_s", "problem")
    header += [name for name in optional if any(row[name] for row in rows)]
    return as_csv([header, *(map(row.get, header) for row in rows)])


class SummaryRow(BaseModel, extra="allow"):
    """A row of `summary.csv`. Its further columns are the sweep's keys, and `units.LEVEL`."""

    cell: str
    state: str | None = None
    objective: str | None = None
    wall_s: Seconds = None
    device_s: Seconds = None
    energy_j: Joules = None
    command_s: Seconds = None
    baseline_wall_s: Seconds = None
    baseline_device_s: Seconds = None
    baseline_energy_j: Joules = None
    baseline_command_s: Seconds = None
    host_only_s: Seconds = None
    host_only_j: Joules = None
    tokens_per_s: float | None = None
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
        expected = "seconds" if column.endswith("_s") and column != "tokens_per_s" else other
        raise InputError(
            f"{path}:{reader.line_num}: {column}: expected {expected}, not '{text[:40]}'"
        ) from None
    return rows
