"""Where the time of a model's call goes, task by task, beside the host alone."""

import numpy as np
from matplotlib.axes import Axes

from autosched.formatting import format_ratio, format_time
from autosched.plots import style
from autosched.plots.style import BLUE, DARK, GREEN, GREY, ORANGE, PURPLE, SKY, Picture, plain
from autosched.store.groups import UNSPLIT, Group, folded, is_model, task_groups
from autosched.store.result import Summary

NAME = "call_time"
_MOST_TASKS = 10
_PARTS = {
    "host_s": ("host work", PURPLE),
    "transfers_s": ("transfers", ORANGE),
    "launches_s": ("launches", GREEN),
    "kernels_s": ("kernels", BLUE),
    UNSPLIT: ("offloaded", SKY),
}


def call_time(summary: Summary) -> Picture | None:
    if not (is_model(summary) and (best := summary.best) and best.device_s):
        return None
    unit = "decode step" if summary.tokens_per_s else "call"
    whole = Group(f"the whole {unit}", 1, summary.layers, host_only_s=summary.host_only_s)
    groups = [whole, *folded(task_groups(summary), _MOST_TASKS, "tasks")]
    basis = style.basis_of([summary.objective], best.is_time_extrapolated)

    def draw(ax: Axes) -> None:
        hosts = np.array([x.host_only_s or 0 for x in groups]) * 1e3
        rows, ends = np.arange(len(groups)), np.zeros(len(groups))
        parts, tuned = [group.parts for group in groups], rows - 0.11 * (hosts > 0)
        for part, (label, colour) in _PARTS.items():
            if (widths := np.array([x.get(part, 0) for x in parts]) * 1e3).any():
                ax.barh(tuned, widths, 0.46, left=ends, color=colour, label=label)
                ends = ends + widths
        if hosts.any():
            ax.barh(rows + 0.25, hosts, 0.2, color=GREY, label="the host alone")
        ax.axhline(0.55, color=DARK, linewidth=0.6)
        style.name_rows(ax, list(map(_label, groups)))
        style.note_bars(ax, np.maximum(ends, hosts).tolist(), list(map(_note, groups)), 0.3)
        for note, group in zip(ax.texts[-len(groups) :], groups, strict=True):
            note.set_color(style.VERMILION if _ratio(group) > 1 else "black")
        style.dress(ax, f"time of one {unit}, {basis} (ms)", "", "x")
        style.legend(ax, 5)

    caption = (
        f"Where the time of one {unit} goes. A row is a task, with all its instances. "
        "Under what uses the device, a grey bar is the modelled time of the host alone."
    )
    return Picture(NAME, caption, draw, (8, style.rows_size(len(groups), 0.38)[1]))


def _label(group: Group) -> str:
    """The op type and the count go on a second line."""
    name, _, op_type = group.name.partition(" (")
    count = f"×{group.count}" if group.task and group.count > 1 else ""
    below = f"{plain(op_type.removesuffix(')'))} {count}".strip()
    return f"{plain(name, 50)}\n{below}".strip()


def _ratio(group: Group) -> float:
    """Return its time over the host's, as precisely as it is shown."""
    return round(group.seconds / group.host_only_s, 2) if group.host_only_s else 1


def _note(group: Group) -> str:
    time, host = format_time(group.seconds), group.host_only_s
    if host and group.seconds and _ratio(group) != 1:
        ratio = max(group.seconds / host, host / group.seconds)
        return f"{time}\n{format_ratio(ratio)} {'slower' if group.seconds > host else 'faster'}"
    return f"{time}, {group.side}" if group.runs_on == "host" else time
