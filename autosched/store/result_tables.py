"""A result's tables, which `tune` prints, and the report and a notebook show as HTML."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from autosched.formatting import format_bytes, format_time, printable
from autosched.store.groups import Group, task_groups
from autosched.store.measures import HOST_ALONE, WORDS, device_basis
from autosched.store.result import ScheduleRow, Summary, TaskRow
from autosched.store.tables import MEASURE_COLUMNS
from autosched.store.trial import MEASURES, Measure

T = TypeVar("T")
Columns = Mapping[str, Callable[[T], str | None]]
"""For each title, what gives a row's cell."""

_LONGEST_NAME = 72


class Table(NamedTuple):
    """Whoever shows it leaves out the columns that are empty."""

    titles: list[str]
    rows: list[list[str]]


def measure_titles(objectives: Iterable[str]) -> dict[str, str]:
    """Return the title of each measure's column, for runs with these objectives."""
    basis = device_basis(objectives)
    return {measure: WORDS[measure].title.format(basis) for measure in MEASURE_COLUMNS}


def tabulate(rows: Sequence[tuple[str, T]], columns: Columns[T]) -> Table:
    """The first column has no title, and has the names of the rows."""
    cells = [[name, *(show(row) or "" for show in columns.values())] for name, row in rows]
    return Table(["", *columns], cells)


def time_cell(seconds: float | None, is_extrapolated: bool = False) -> str:
    return format_time(seconds) + ("*" if is_extrapolated else "") if seconds else ""


def measure_cell(measure: str, value: float | None, is_extrapolated: object = False) -> str:
    """Only what is modelled gets the star of a row that is extrapolated."""
    star = "*" if is_extrapolated and measure in HOST_ALONE else ""
    return WORDS[measure].dimension.format(value) + star if value else ""


def row_cell(measure: Measure, row: ScheduleRow) -> str:
    is_extrapolated = row.extrapolated if measure == "energy_j" else row.is_time_extrapolated
    return measure_cell(measure, getattr(row, measure), is_extrapolated)


def sweep_columns(objectives: Iterable[str]) -> dict[str, str]:
    """Return the titles of a sweep's figures, by their columns in `summary.csv`.

    A wall time is shown only if it is an objective, since it says nothing about a machine.
    """
    objectives = set(objectives)
    titles = measure_titles(objectives) | {"wall_s": "wall (numpy)"}
    if not any("wall_s" in MEASURES[x] for x in MEASURES if x in objectives):
        del titles["wall_s"]
    return titles | {"host_only_s": "host alone (modelled)", "host_only_j": "its energy"}


def sweep_cell(column: str, value: float | None, is_extrapolated: object) -> str:
    measure = next((x for x, of_host in HOST_ALONE.items() if of_host == column), column)
    return measure_cell(measure, value, column in WORDS and is_extrapolated)


def schedule_table(summary: Summary, more: Columns[ScheduleRow] | None = None) -> Table:
    """Return the winner and its rivals, with `more` columns at the end."""
    deciding = MEASURES[summary.objective][-1]

    def ratio(measure: Measure, row: ScheduleRow) -> str | None:
        if row.tied_with_best and measure == deciding:
            return "tie"
        best, own = getattr(summary.best, measure, None), getattr(row, measure)
        return f"{own / best:.2f}x" if best and own else None

    def interval(row: ScheduleRow) -> str | None:
        ends, median = row.wall_interval_s, row.wall_s
        return f"±{max(abs(end / median - 1) for end in ends):.0%}" if ends and median else None

    columns: dict[str, Callable[[ScheduleRow], str | None]] = {}
    titles = measure_titles([summary.objective])
    for measure in dict.fromkeys((*MEASURES[summary.objective], *MEASURE_COLUMNS)):
        columns[titles[measure]] = partial(row_cell, measure)
        if measure == "wall_s":
            columns[""] = interval
        if measure == deciding:
            columns["vs best"] = partial(ratio, measure)
        elif measure == "device_s":  # The other ratio says nothing about the device.
            columns["device vs best"] = partial(ratio, measure)
    columns |= {
        "set-up (numpy)": lambda row: time_cell(row.setup_s),
        "set-up (modelled)": lambda row: time_cell((row.device_breakdown or {}).get("setup_s")),
        "moved": lambda row: None if row.bytes_moved is None else format_bytes(row.bytes_moved),
        "occupancy": lambda row: None if row.occupancy is None else f"{row.occupancy:.1%}",
    }
    rows = summary.rows
    if summary.numpy_s:
        rows.append((summary.numpy_is, ScheduleRow(wall_s=summary.numpy_s)))
    return tabulate(rows, {**columns, **(more or {})})


def task_table(summary: Summary, prefix: str = "") -> Table:
    """Return what the search found for each task, with `prefix` before its name."""
    groups = {x.task.name: x for x in task_groups(summary) if x.task}

    def name(task: TaskRow) -> str:
        is_named = task.label and task.name in groups
        return groups[task.name].name if is_named else task.label or task.name

    def side(task: TaskRow) -> str | None:
        """The host may fuse a task's computes into a layer that counts for another task."""
        own = {name for computes in task.computes for name in computes}
        layers = [x for x in summary.layers or () if own.intersection(x["computes"])]
        group = groups.get(task.name) or Group(task.name, task.count, layers, task)
        return group.side if group.layers else None

    return tabulate(
        [(prefix + _cut(name(task)), task) for task in summary.tasks],
        {
            "instances": lambda task: str(task.count),
            "runs on": side,
            "trials": lambda task: str(task.trials),
            "baseline": lambda task: time_cell(task.baseline_s),
            "best": lambda task: time_cell(task.best_s),
            "gain": lambda task: f"{task.gain:.2f}x" if task.gain else None,
            "share": lambda task: f"{task.share:.1%}" if task.share else None,
        },
    )


def group_table(groups: Sequence[Group], more: Columns[Group] | None = None) -> Table:
    """Return a row for each group of a call, with `more` columns at the end."""
    total = sum(group.seconds for group in groups)
    repeats = any(group.count > 1 for group in groups)
    columns: Columns[Group] = {
        "count": lambda group: f"{group.count:,}" if repeats else None,
        "runs on": lambda group: group.side,
        "time": lambda group: time_cell(group.seconds),
        "share": lambda group: f"{group.seconds / total:.1%}" if total else None,
        "host alone": lambda group: time_cell(group.host_only_s),
    }
    return tabulate([(_cut(group.name), group) for group in groups], {**columns, **(more or {})})


def _cut(name: str) -> str:
    """Keep the end of a name, which tells layers apart."""
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
