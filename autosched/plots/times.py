"""Bars of the final times: by phase, by task, and by run."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from autosched.plots import style
from autosched.plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, Picture, plain
from autosched.plots.trials import history
from autosched.store.groups import task_groups
from autosched.store.measures import device_basis
from autosched.store.result import PHASES, ScheduleRow
from autosched.store.result_tables import measure_cell, time_cell
from autosched.store.stored_run import StoredRun
from autosched.store.trial import task_measure

_MOST_TASKS = 16
_MOST_CURVES = 14


def breakdown(rows: Sequence[tuple[str, ScheduleRow]], objectives: Sequence[str]) -> Picture | None:
    found = [(name, row, parts) for name, row in rows if (parts := row.device_breakdown)]
    if not found:
        return None
    flags = [row.is_time_extrapolated for _, row, _ in found]

    def draw(ax: Axes) -> None:
        ends = np.zeros(len(found))
        for phase, colour in zip(PHASES, (ORANGE, BLUE, GREEN, PURPLE), strict=True):
            widths = np.array([(parts.get(f"{phase}_s") or 0) * 1e3 for _, _, parts in found])
            ax.barh(range(len(found)), widths, 0.6, left=ends, color=colour, label=phase)
            ends = ends + widths
        style.name_rows(ax, [plain(name) for name, _, _ in found])
        totals = [time_cell(ms / 1e3, flag) for ms, flag in zip(ends, flags, strict=True)]
        style.note_bars(ax, ends.tolist(), totals, 0.15)
        label = style.time_label("device_s", device_basis(objectives))
        style.dress(ax, f"{label}; * extrapolated" if any(flags) else label, "", "x")
        style.legend(ax)

    caption = "Where the device time of a call goes. Setting up resident operands is left out."
    return Picture("breakdown", caption, draw, style.rows_size(len(found), 0.36))


def _pairs(
    ax: Axes, names: Sequence[str], pairs: Sequence[tuple[float, float]], notes: Sequence[str]
) -> None:
    """Draw the seconds of the baseline and of the best, for each name."""
    rows, times = np.arange(len(names)), np.array(pairs) * 1e3
    ax.barh(rows - 0.19, times[:, 0], 0.36, color=GREY, label="baseline")
    ax.barh(rows + 0.19, times[:, 1], 0.36, color=BLUE, label="tuned")
    style.name_rows(ax, names)
    style.note_bars(ax, times.max(axis=1).tolist(), notes, 0.36)
    style.legend(ax)


def _gain(baseline: float, best: float) -> str:
    return f", gain {baseline / best:.2f}×" if baseline else ""


def _ending(name: str) -> str:
    """Return the end of a node's path, which tells layers apart."""
    return plain(name if len(name) <= 44 else f"…{name[-43:]}", 44)


def tasks(run: StoredRun) -> Picture | None:
    timed = sorted((t for t in run.summary.tasks if t.best_s), key=lambda t: -(t.share or 0))
    if not timed:
        return None
    titles = {x.task.name: x.name for x in task_groups(run.summary) if x.task and x.task.label}
    names = [
        _ending(titles.get(task.name, task.name)) + (f" ×{task.count}" if task.count > 1 else "")
        for task in timed
    ]
    pairs = [((t.baseline_s or 0) * t.count, (t.best_s or 0) * t.count) for t in timed]
    if len(timed) > _MOST_TASKS:
        kept = _MOST_TASKS - 1
        names[kept:] = [f"{len(timed) - kept} other tasks"]
        pairs[kept:] = [(sum(a for a, _ in pairs[kept:]), sum(b for _, b in pairs[kept:]))]
    total = sum(best for _, best in pairs)

    def draw(ax: Axes) -> None:
        _pairs(ax, names, pairs, [f"share {b / total:.0%}{_gain(a, b)}" for a, b in pairs])
        style.dress(
            ax, style.time_label(task_measure(run.measures), style.basis_of_runs([run])), "", "x"
        )

    caption = (
        "Each task by itself, all instances counted: its share of the tuned time, and its gain."
    )
    return Picture("tasks", caption, draw, style.rows_size(len(names), 0.34))


def machines_of(runs: Mapping[str, StoredRun]) -> list[str]:
    """Return the computers on which wall times were taken."""
    timed = [run.summary for run in runs.values() if any(row.wall_s for _, row in run.summary.rows)]
    return list(dict.fromkeys(m for s in timed for m in (s.machine, *s.other_machines) if m))


def _label(runs: Mapping[str, StoredRun], time: str) -> str:
    label = style.time_label(time, style.basis_of_runs(runs.values()))
    return style.with_machines(label, time, machines_of(runs))


def winners(runs: Mapping[str, StoredRun], time: str) -> Picture | None:
    pairs = {
        name: (getattr(run.summary.baseline, time, 0) or 0, best)
        for name, run in runs.items()
        if (best := getattr(run.summary.best, time, None))
    }
    if not pairs:
        return None

    def draw(ax: Axes) -> None:
        notes = [
            f"tuned {measure_cell(time, best)}{_gain(base, best)}" for base, best in pairs.values()
        ]
        _pairs(ax, [plain(name) for name in pairs], list(pairs.values()), notes)
        style.dress(ax, _label(runs, time), "", "x")

    name, size = f"winners-{time.partition('_')[0]}", style.rows_size(len(pairs), 0.4)
    return Picture(name, "Each run's winner beside its baseline.", draw, size)


def searches(runs: Mapping[str, StoredRun], time: str) -> Picture | None:
    curves = {name: found for name, run in runs.items() if (found := history(run, time))[0]}
    if not 2 <= len(curves) <= _MOST_CURVES:
        return None

    def draw(ax: Axes) -> None:
        looks = zip(cycle(style.OKABE_ITO), cycle(style.MARKERS), cycle(["-", "--"]))
        lines, shown = [], list[float]()
        for (numbers, times, _), (colour, marker, dash) in zip(
            curves.values(), looks, strict=False
        ):
            best = list(accumulate(times, min))
            look = {"color": colour, "marker": marker, "markevery": [-1], "linestyle": dash}
            lines += ax.step(numbers, best, where="post", markersize=5, **look)
            shown += best
        style.log_scale(ax, "y", shown)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        style.dress(ax, "trial", _label(runs, time))
        style.side_legend(ax, lines, [plain(name, 24) for name in curves])

    return Picture(f"searches-{time.partition('_')[0]}", "Each run's best so far.", draw)
