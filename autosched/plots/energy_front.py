"""Time against energy over the cells of a sweep. Each picture shows one workload."""

import textwrap
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from autosched.plots import style
from autosched.plots.cells import (
    basis_of_cells,
    evenly_spaced,
    grouped,
    names_of,
    selected,
    short,
    title_of,
    varying,
)
from autosched.plots.style import BLUE, DARK, MARKERS, OKABE_ITO, SMALL, Picture, plain
from autosched.store.measures import HOST_ALONE
from autosched.store.stored_sweep import StoredCell, StoredSweep
from autosched.store.trial import undominated

_MEASURES = ("device_s", "energy_j")
_DTYPE = "workload.dtype"
_MOST_WORKLOADS = 3
_MOST_NOTES = 6
_HOST: Mapping[str, Any] = {"marker": "H", "markersize": 12, "fillstyle": "none", "linestyle": ""}

Point = tuple[float, ...]
"""Milliseconds and millijoules."""
Setting = tuple[str, ...]
"""A value for each key that is not the workload's."""
Look = dict[str, Any]


def _point(cells: Sequence[StoredCell], columns: Sequence[str]) -> Point | None:
    """Return the medians over seeds."""
    known = [cell.times for cell in cells if cell.times.keys() >= set(columns)]
    return tuple(median(x[column] for x in known) * 1e3 for column in columns) if known else None


def _split_keys(sweep: StoredSweep, cells: Sequence[StoredCell]) -> tuple[list[str], list[str]]:
    """Return the keys of the workload, and the others. A type that follows from those is theirs."""
    keys = varying(sweep, cells)
    others = [key for key in keys if key.partition(".")[0] != "workload"]
    if _DTYPE in keys and len(grouped(cells, [*others, _DTYPE])) == len(grouped(cells, others)):
        others.append(_DTYPE)
    return [key for key in keys if key not in others], others


def energy_fronts(sweep: StoredSweep, where: Mapping[str, str]) -> list[Picture]:
    """Draw a few workloads, from the last one back. Those with one setting have no front."""
    cells = [cell for cell in selected(sweep, where) if _point([cell], _MEASURES)]
    if not cells:
        return []
    of_workload, others = _split_keys(sweep, cells)
    every = list(grouped(cells, of_workload).values())[::-1]
    contested = [group for group in every if len(grouped(group, others)) > 1]
    shown = evenly_spaced(contested, _MOST_WORKLOADS) or every[:1]
    looks, legend = _looks(sweep, cells, others)
    caption = "Each cell's winner by its time and its modelled energy. No cell beats one on the "
    caption += "front in both, and where one cell is best in both, it is the whole front. "
    caption += "A mark that an equal one would hide is drawn larger, around it."
    if len(every) > 1:
        caption += f" This is one of {len(every)} workloads."

    def picture(number: int, group: Sequence[StoredCell]) -> Picture:
        def draw(ax: Axes) -> None:
            _draw(ax, sweep, group, others, looks, legend)
            style.title(ax, title_of(sweep, group, where))

        return Picture(f"energy_front-{number + 1}" if number else "energy_front", caption, draw)

    return [picture(number, group) for number, group in enumerate(shown)]


def _looks(
    sweep: StoredSweep, cells: Sequence[StoredCell], keys: Sequence[str]
) -> tuple[dict[Setting, Look], list[tuple[str, Look]]]:
    """Return each setting's look, and the legend's entries.

    A few settings each have a look of their own. Of more, the first key gives the colour and the
    others give the marker, as far as there are enough of those.
    """
    settings = list(grouped(cells, keys))
    if len(settings) <= len(MARKERS):
        own = [{"color": c, "marker": m} for c, m in zip(OKABE_ITO, MARKERS, strict=True)]
        names = names_of(sweep, keys, settings, 32)
        entries = [(name or "tuned", look) for name, look in zip(names, own, strict=False)]
        return dict(zip(settings, own, strict=False)), entries
    looks = {setting: Look(color=BLUE, marker="o") for setting in settings}
    entries = list[tuple[str, Look]]()
    for part, feature, choices in (
        (slice(1), "color", OKABE_ITO),
        (slice(1, None), "marker", MARKERS),
    ):
        values = list(grouped(cells, keys[part]))
        if 1 < len(values) <= len(choices):
            for setting in settings:
                looks[setting][feature] = choices[values.index(setting[part])]
            prefix = ", ".join(short(sweep, key) for key in keys[part])
            entries += [
                (f"{prefix} = {name}", {"color": DARK, "marker": "o", feature: choice})
                for name, choice in zip(
                    names_of(sweep, keys[part], values, 20), choices, strict=False
                )
            ]
    return looks, entries


def _draw(
    ax: Axes,
    sweep: StoredSweep,
    cells: Sequence[StoredCell],
    keys: Sequence[str],
    looks: Mapping[Setting, Look],
    legend: Sequence[tuple[str, Look]],
) -> None:
    groups, of_host = grouped(cells, keys), [HOST_ALONE[measure] for measure in _MEASURES]
    points = {key: point for key in groups if (point := _point(groups[key], _MEASURES))}
    hosts = {host: key for key in reversed(groups) if (host := _point(groups[key], of_host))}
    best = undominated((point, key) for key, point in points.items())
    front = [points[key] for key in best]
    marks = ax.step(*zip(*front, strict=True), where="post", color=DARK, linewidth=1)
    marks, names = (marks, ["Pareto front"]) if len(front) > 1 else ([], [])
    layers = style.layers_above([dict(enumerate(point)) for point in points.values()])
    for (key, point), above in zip(points.items(), layers, strict=True):
        ax.plot(
            *point,
            markeredgecolor="white",
            markeredgewidth=0.4,
            **looks[key] | style.widened(above, 6.5),
        )
    if len(looks) > len(MARKERS):
        noted = evenly_spaced(best, _MOST_NOTES)
        for key, name in zip(noted, names_of(sweep, keys, noted, 32), strict=True):
            place: Look = {"textcoords": "offset points", "va": "top", "size": SMALL - 1}
            ax.annotate(plain(name, 32), (points[key][0], points[key][1]), (5, -3), **place)
    else:  # Each setting has an entry, and only those that this workload has are listed.
        legend = [(name, look) for name, look in legend if look in map(looks.get, points)]
    marks += [Line2D([], [], linestyle="", markersize=6, **look) for _, look in legend]
    names += [plain(name, 36) for name, _ in legend]
    for host, key in hosts.items():
        # Of several hosts, each has the colour of the first setting that meets it.
        ax.plot(*host, color=looks[key]["color"] if len(hosts) > 1 else DARK, **_HOST)
    if hosts:
        marks.append(Line2D([], [], color=DARK, **_HOST))
        names.append("host alone" + (",\nin the colour of its cell" if len(hosts) > 1 else ""))
    style.log_scale(ax, "x", [point[0] for point in (*points.values(), *hosts)])
    style.log_scale(ax, "y", [point[1] for point in (*points.values(), *hosts)])
    across, up = (style.time_label(measure, basis_of_cells(cells)) for measure in _MEASURES)
    style.dress(ax, across, up, "both")
    title = style.shortened(", ".join(short(sweep, key) for key in keys), 70)
    style.side_legend(ax, marks, names, textwrap.fill(title, 26).replace("$", r"\$"))
