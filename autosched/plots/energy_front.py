"""Time against energy over the cells of a sweep. Only cells of one workload compete."""

import textwrap
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from autosched.plots import style
from autosched.plots.cells import evenly_spaced, grouped, names_of, selected, short, varying
from autosched.plots.style import DARK, MARKERS, OKABE_ITO, SMALL, Picture, plain
from autosched.store.stored_sweep import HOST_ALONE, StoredCell, StoredSweep
from autosched.store.trial import undominated

_MEASURES = ("device_s", "energy_j")
_DTYPE = "workload.dtype"
_MOST_NOTES = 6
_HOST: Mapping[str, Any] = {"marker": "H", "markersize": 10, "fillstyle": "none", "linestyle": ""}

Point = tuple[float, ...]
"""Milliseconds and millijoules."""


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


def energy_front(sweep: StoredSweep, where: Mapping[str, str]) -> Picture | None:
    cells = [cell for cell in selected(sweep, where) if _point([cell], _MEASURES)]
    if not cells:
        return None
    of_workload, others = _split_keys(sweep, cells)
    every = grouped(cells, of_workload)
    workloads = dict(evenly_spaced(list(every.items()), len(OKABE_ITO)))
    settings = list(grouped([cell for group in workloads.values() for cell in group], others))
    names = dict(zip(settings, names_of(sweep, others, settings, 32), strict=True))
    has_markers = 1 < len(settings) <= len(MARKERS)
    markers = dict(zip(settings, MARKERS, strict=False)) if has_markers else {}

    def draw(ax: Axes) -> None:
        shown, has_host = list[Point](), False
        for group, colour in zip(workloads.values(), OKABE_ITO, strict=False):
            own = grouped(group, others)
            points = {key: point for key in own if (point := _point(own[key], _MEASURES))}
            best = undominated((point, key) for key, point in points.items())
            front = [points[key] for key in best]
            ax.step(*zip(*front, strict=True), where="post", color=colour, linewidth=1)
            for key, point in points.items():
                look: dict[str, Any] = {"alpha": 1 if point in front else 0.4, "markersize": 5}
                ax.plot(*point, marker=markers.get(key, "o"), color=colour, **look)
            if len(settings) > len(MARKERS) and len(workloads) == 1:
                _note(ax, {names[key]: points[key] for key in evenly_spaced(best, _MOST_NOTES)})
            columns = [HOST_ALONE[measure] for measure in _MEASURES]
            hosts = {host: key for key in reversed(own) if (host := _point(own[key], columns))}
            for host, key in hosts.items():
                ax.plot(*host, color=colour, **_HOST)
                if len(hosts) > 1 and markers:  # The mark of a cell tells whose host it is.
                    ax.plot(*host, color=colour, marker=markers[key], markersize=3)
            shown, has_host = [*shown, *points.values(), *hosts], has_host or bool(hosts)
        style.log_scale(ax, "x", [point[0] for point in shown])
        style.log_scale(ax, "y", [point[1] for point in shown])
        basis = style.basis_of((x.objective for x in cells), any(x.is_extrapolated for x in cells))
        across, up = (style.time_label(measure, basis) for measure in _MEASURES)
        style.dress(ax, across, up, "both")
        legend(ax, has_host)

    def legend(ax: Axes, has_host: bool) -> None:
        fronts = names_of(sweep, of_workload, workloads, 28)
        entries = [
            (Line2D([], [], color=colour), f"front at {name}" if name else "Pareto front")
            for name, colour in zip(fronts, OKABE_ITO, strict=False)
        ]
        entries += [
            (Line2D([], [], color=DARK, marker=marker, markersize=5, linestyle=""), names[key])
            for key, marker in markers.items()
        ]
        if has_host:
            entries.append((Line2D([], [], color=DARK, **_HOST), "host alone"))
        keys = (", ".join(short(sweep, key) for key in x) for x in (of_workload, others) if x)
        title = textwrap.fill(style.shortened("; ".join(keys), 70), 26).replace("$", r"\$")
        style.side_legend(ax, [x for x, _ in entries], [plain(x, 44) for _, x in entries], title)

    caption = "Each cell's winner by its time and its modelled energy. No cell of the same "
    caption += "workload beats one on the front in both, and the others are pale."
    if has_markers:
        caption += " If the host differs between cells, its hexagon holds the mark of one of them."
    if len(workloads) < len(every):
        caption += f" It shows {len(workloads)} of {len(every)} workloads."
    return Picture("energy_front", caption, draw)


def _note(ax: Axes, points: Mapping[str, Point]) -> None:
    """Name points on the side of the front on which no cell lies."""
    place: dict[str, Any] = {"textcoords": "offset points", "va": "top", "size": SMALL - 1}
    for name, (x, y) in points.items():
        ax.annotate(plain(name, 32), (x, y), (2, -5), **place)
