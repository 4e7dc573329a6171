"""Each picture of a report, drawn from a stored folder on a matplotlib `Axes`.

Each function returns `ax`, or with none a new one, whose `figure` can be saved. `time` is `wall`,
`device`, `energy` or `command`, and by default the objective. `where` holds keys of a sweep at one
value. A picture that does not apply raises `InputError`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from autosched.errors import InputError, suggest
from autosched.plots import call_time as calls
from autosched.plots import energy_front as fronts
from autosched.plots import gallery, sweeps, times, trials
from autosched.plots import roofline as roofs
from autosched.plots import timeline as timelines
from autosched.plots.operands import winner_function
from autosched.plots.style import Axes, Picture
from autosched.store.manifest import as_text
from autosched.store.stored_run import read_run
from autosched.store.stored_sweep import StoredSweep, in_order, read_sweep
from autosched.store.tables import MEASURE_COLUMNS

__all__ = [
    "breakdown",
    "call_time",
    "choices",
    "convergence",
    "energy_front",
    "front",
    "heat_map",
    "roofline",
    "scaling",
    "schedule",
    "speedups",
    "spread",
    "tasks",
    "timeline",
]

_Folder = str | Path
_Where = Mapping[str, Any] | None


def convergence(folder: _Folder, ax: Axes | None = None, *, time: str | None = None) -> Axes:
    """Draw each trial and the best so far, beside the baseline."""
    run = read_run(Path(folder))
    picture = trials.convergence(run, _time(time, run.measures))
    return _drawn(picture, ax, folder, "a complete trial with that time as its objective")


def spread(folder: _Folder, ax: Axes | None = None, *, time: str | None = None) -> Axes:
    """Draw a histogram of the candidates' times."""
    run = read_run(Path(folder))
    picture = trials.spread(run, _time(time, run.measures))
    return _drawn(picture, ax, folder, "three candidates with that time")


def choices(folder: _Folder, ax: Axes | None = None, *, time: str | None = None) -> Axes:
    """Which decisions explain the differences in time."""
    run = read_run(Path(folder))
    picture = trials.choices(run, _time(time, run.measures))
    return _drawn(picture, ax, folder, "eight trials of one task, whose times differ")


def front(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw the objective's two measures, or wall against device time, with the Pareto front."""
    picture = trials.front(read_run(Path(folder)))
    return _drawn(picture, ax, folder, "two trials of the whole program with both times")


def breakdown(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw the scatter, kernel, gather and host time of the best and its rivals."""
    summary = read_run(Path(folder)).summary
    return _drawn(times.breakdown(summary.rows, [summary.objective]), ax, folder, "a device time")


def call_time(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw where the time of a model's call goes, task by task, beside the host alone."""
    picture = calls.call_time(read_run(Path(folder)).summary)
    return _drawn(picture, ax, folder, "a finished run with a repeated task and a device time")


def timeline(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw one call of the best along the device's clock, with a row for each unit."""
    picture = timelines.timeline(read_run(Path(folder)))
    return _drawn(picture, ax, folder, "a finished run with a timeline.json")


def roofline(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw the best's operations a second under the machine's peaks."""
    picture = roofs.roofline(read_run(Path(folder)).summary)
    return _drawn(picture, ax, folder, "a winner with every op on a device that has DMA")


def tasks(folder: _Folder, ax: Axes | None = None) -> Axes:
    """Draw each task's share and gain."""
    return _drawn(times.tasks(read_run(Path(folder))), ax, folder, "a finished run with tasks")


def schedule(folder: _Folder, ax: Axes | None = None, *, compute: str | None = None) -> Axes:
    """Which tile of each operand lands on which unit, by default for the heaviest compute."""
    run = read_run(Path(folder))
    pictures = gallery.schedules(run, winner_function(run), compute)
    need = f"a winner{f' with a compute named {compute}' if compute else ''}"
    return _drawn(next(iter(pictures), None), ax, folder, need)


def scaling(
    folder: _Folder,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    time: str | None = None,
    where: _Where = None,
) -> Axes:
    """Draw the best time against one key of a sweep, with bands over seeds."""
    sweep, held = _sweep(folder, where)
    axes = _axes(sweep, [x], held)
    picture = sweeps.scaling(sweep, axes[0], _time(time, sweep.times), held) if axes else None
    return _drawn(picture, ax, folder, "that time at two values of a key")


def heat_map(
    folder: _Folder,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    time: str | None = None,
    where: _Where = None,
) -> Axes:
    """Draw the best time by two keys of a sweep."""
    sweep, held = _sweep(folder, where)
    axes, column = _axes(sweep, [x, y], held), _time(time, sweep.times)
    picture = sweeps.heat_map(sweep, axes[0], axes[1], column, held) if axes else None
    return _drawn(picture, ax, folder, "that time on a grid of two keys")


def speedups(
    folder: _Folder, ax: Axes | None = None, *, time: str | None = None, where: _Where = None
) -> Axes:
    """Draw the baseline's time over the tuned time, for each cell of a sweep."""
    sweep, held = _sweep(folder, where)
    picture = sweeps.speedups(sweep, _time(time, sweep.times), held)
    return _drawn(picture, ax, folder, "a complete cell with that time for its baseline")


def energy_front(folder: _Folder, ax: Axes | None = None, *, where: _Where = None) -> Axes:
    """Draw time against energy for the cells of one workload: by default the sweep's last."""
    picture = next(iter(fronts.energy_fronts(*_sweep(folder, where))), None)
    return _drawn(picture, ax, folder, "a complete cell whose target gives its powers")


def _drawn(picture: Picture | None, ax: Axes | None, folder: _Folder, need: str) -> Axes:
    if picture is None:
        raise InputError(f"{folder}: this picture needs {need}")
    return picture.on(ax)


def _known(word: str, known: Sequence[str], what: str) -> str:
    if word not in known:
        raise InputError(f"there is no {what} '{word}'; {suggest(word, known)}")
    return word


def _time(time: str | None, tuned_for: Sequence[str]) -> str:
    if time is None:
        return next(iter(tuned_for), "wall_s")
    measures = {measure.partition("_")[0]: measure for measure in MEASURE_COLUMNS}
    return time if time in MEASURE_COLUMNS else measures[_known(time, list(measures), "time")]


def _sweep(folder: _Folder, where: _Where) -> tuple[StoredSweep, dict[str, str]]:
    sweep, held = read_sweep(Path(folder)), dict[str, str]()
    for key, value in (where or {}).items():
        _known(key, sweep.keys, "swept key")
        held[key] = _known(as_text(value), in_order(c.keys[key] for c in sweep.cells), key)
    return sweep, held


def _axes(sweep: StoredSweep, given: Sequence[str | None], held: Mapping[str, str]) -> list[str]:
    """Fill up the given keys with the most telling ones. Return none if there are too few."""
    spare = (key for key in gallery.axes_of(sweep) if key not in (*given, *held))
    axes = [_known(key, sweep.keys, "swept key") if key else next(spare, "") for key in given]
    return axes if all(axes) else []
