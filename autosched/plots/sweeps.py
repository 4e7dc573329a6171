"""Pictures of a sweep. Only seeds are ever pooled; other keys are drawn apart, or held fixed."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from math import log
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from autosched.plots import host_marks, style
from autosched.plots.break_even import break_evens, contest_of, contests_along, keys_of_host
from autosched.plots.cells import (
    basis_of_cells,
    evenly_spaced,
    free,
    grouped,
    held,
    is_numeric,
    labels,
    names_of,
    selected,
    short,
    title_of,
    varying,
)
from autosched.plots.style import BLUE, DARK, SHADES, SMALL, VERMILION, Picture, plain, shortened
from autosched.store.measures import HOST_ALONE, WORDS
from autosched.store.stored_sweep import StoredCell, StoredSweep, in_order, quantity

_MOST_CURVES = len(style.OKABE_ITO)
_MOST_BARS = 40
_MOST_TICKS = 14


def _axis_label(
    sweep: StoredSweep, key: str, cells: Sequence[StoredCell], apart: Sequence[str]
) -> str:
    """Label an axis with the keys that change along it and are not drawn `apart`."""
    along = [short(sweep, k) for k in varying(sweep, cells) if k not in (key, *apart)]
    return f"{key} (with {', '.join(along)})" if along else key


def _label(sweep: StoredSweep, cells: Sequence[StoredCell], time: str) -> str:
    label = style.time_label(time, basis_of_cells(cells), 36)
    return style.with_machines(label, time, sweep.machines)


def _name(sweep: StoredSweep, kind: str, keys: Sequence[str], time: str) -> str:
    words = [kind, *(re.sub(r"[^\w.]", "_", key)[-60:] for key in keys)]
    if len(sweep.times) > 1:
        words.append(time.partition("_")[0])
    return "-".join(words)


def _milliseconds(cells: Iterable[StoredCell], time: str) -> list[float]:
    return [cell.times[time] * 1e3 for cell in cells if time in cell.times]


def _ticks(sweep: StoredSweep, key: str, values: Iterable[str]) -> list[str]:
    return [plain(name) for name in map(labels(sweep, key, 18).__getitem__, values)]


def _tick_x(ax: Axes, places: Sequence[float], ticks: Sequence[str]) -> None:
    """Ticks that would crowd the one before them are left out."""
    spots = ax.xaxis.get_transform().transform(np.array(places, float))
    gap, kept = (spots[-1] - spots[0]) / (_MOST_TICKS + 2), [0]
    for n in range(1, len(places)):
        if spots[n] - spots[kept[-1]] >= gap:
            kept.append(n)
    closest = min(np.diff(spots[kept]) / (spots[-1] - spots[0]), default=1) if gap else 1
    names = [ticks[n] for n in kept]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    is_tight = max(map(len, names)) + 1 > closest * 42
    ax.set_xticks([places[n] for n in kept], names, **(slant if is_tight else {}))
    ax.xaxis.set_minor_locator(NullLocator())


def scaling(sweep: StoredSweep, x: str, time: str, where: Mapping[str, str]) -> Picture | None:
    cells = selected(sweep, where)
    if not _milliseconds(cells, time):
        return None
    left_out = 0
    while len(grouped(cells, others := free(sweep, cells, [x]))) > _MOST_CURVES:
        if len(others) == 1:  # A few of its values, evenly spaced, say more than one.
            groups = list(grouped([c for c in cells if time in c.times], others).values())
            picks = evenly_spaced(groups, _MOST_CURVES)
            cells = [cell for group in picks for cell in group]
            left_out = len(groups) - len(picks)
        else:
            cells = held(cells, others[-1], time)
    curves = grouped([cell for cell in cells if time in cell.times], others)
    numeric = is_numeric(sweep, x)
    steps = [{cell.keys[x] for cell in curve} for curve in curves.values()]
    if (max(map(len, steps)) if numeric else len(set().union(*steps))) < 2:
        return None
    values = in_order(cell.keys[x] for cell in cells)
    if numeric:  # Cells with no result must not stretch the axis.
        timed = [values.index(value) for step in steps for value in step]
        values = values[min(timed) : max(timed) + 1]
    places = [quantity(v) or 0 for v in values] if numeric else list(map(float, range(len(values))))
    tried = grouped(cells, others)
    seeds = max(len(group) for group in grouped(cells, [x, *others]).values())
    is_log = numeric and places[0] > 0 and places[-1] >= 4 * places[0]
    has_host = time in HOST_ALONE and bool(_milliseconds(cells, HOST_ALONE[time]))
    crossings = [break_evens(c, x, time) if has_host and numeric else [] for c in curves.values()]
    span = log(max(_milliseconds(cells, time)) / min(_milliseconds(cells, time)))
    layers = style.layers_above(
        [
            {at: median(_milliseconds(group, time)) for at, group in grouped(curve, [x]).items()}
            for curve in curves.values()
        ],
        span / 100,
    )

    def draw(ax: Axes) -> None:
        marks, shown = list[Line2D](), list[float]()
        names = [
            (plain(name, 40) or "tuned") + host_marks.note_of(found, is_log)
            for name, found in zip(names_of(sweep, others, curves, 32), crossings, strict=True)
        ]

        def line(curve: Sequence[StoredCell], column: str) -> np.ndarray:
            """It has a gap where its own cells have no result, and not where it has no cell."""
            own = grouped(curve, [x])
            spots = [place for place, v in zip(places, values, strict=True) if (v,) in own]
            found = [_milliseconds(own[v,], column) for v in values if (v,) in own]
            shown.extend(ms for group in found for ms in group)
            spans = ([f(g) if g else np.nan for g in found] for f in (min, median, max))
            return np.array([spots, *spans])

        looks = zip(curves, layers, style.OKABE_ITO, style.MARKERS, strict=False)
        for number, (key, above, colour, marker) in enumerate(looks):
            spots, low, middle, high = line(tried[key], time)
            if not numeric:  # The marks of one value stand side by side.
                spots, above = spots + (number - (len(curves) - 1) / 2) / 12, 0
            look = {"color": colour, "linestyle": "-" if numeric else "", "markersize": 4.5}
            marks += ax.plot(spots, middle, marker=marker, **look | style.widened(above))
            if seeds > 1 and numeric:
                ax.fill_between(spots, low, high, color=colour, alpha=0.2, linewidth=0)
            elif seeds > 1:
                ax.vlines(spots, low, high, color=colour, alpha=0.3, linewidth=5)
            if len(curves) <= 3:
                look |= {"linestyle": "--" if numeric else "", "linewidth": 1, "fillstyle": "none"}
                ax.plot(spots, line(tried[key], f"baseline_{time}")[2], marker=marker, **look)
        if len(curves) <= 3 and _milliseconds(cells, f"baseline_{time}"):
            hollow = {"marker": "o", "markersize": 4.5, "fillstyle": "none", "linewidth": 1}
            marks.append(Line2D([], [], color=DARK, linestyle="--" if numeric else "", **hollow))
            names.append("baseline")
        if has_host:
            keys = keys_of_host(cells, x, others, time)
            hosts = grouped([cell for cell in cells if HOST_ALONE[time] in cell.times], keys)
            for host, name in zip(hosts.values(), names_of(sweep, keys, hosts, 24), strict=True):
                # Of several hosts, each has the colour of the first curve that meets it.
                first = next(n for n, c in enumerate(curves.values()) if any(y in c for y in host))
                colour = style.OKABE_ITO[first] if len(hosts) > 1 else DARK
                spots, _, middle, _ = line(host, HOST_ALONE[time])
                look = {"color": colour, "linestyle": ":" if numeric else ""}
                marks += ax.plot(spots, middle, **look, **host_marks.HOST_LINE)
                names.append(f"host alone: {plain(name)}" if len(hosts) > 1 else "host alone")
        for found, colour in zip(crossings, style.OKABE_ITO, strict=False):
            for crossing in found:
                host_marks.mark_break_even(ax, crossing, is_log, colour)
        entries = host_marks.legend_of([y for found in crossings for y in found], is_log)
        marks, names = [*marks, *entries.values()], [*names, *entries]
        if is_log:
            ax.set_xscale("log")
        if not numeric:
            ax.set_xlim(-0.5, len(places) - 0.5)
        style.log_scale(ax, "y", shown)
        _tick_x(ax, places, _ticks(sweep, x, values))
        style.dress(ax, plain(_axis_label(sweep, x, cells, others), 60), _label(sweep, cells, time))
        title = textwrap.fill(shortened(", ".join(short(sweep, k) for k in others), 70), 26)
        if left_out:
            title += f" ({len(curves)} of {len(curves) + left_out})"
        style.side_legend(ax, marks, names, title.replace("$", r"\$"))
        style.title(ax, title_of(sweep, cells, where))

    noun = WORDS[time].dimension.noun
    caption = f"The best {noun} against {x}."
    if seeds > 1:
        caption += f" Points are medians of up to {seeds} seeds, and bands their range."
    if numeric and any(layers):
        caption += " A curve that a later one would hide is drawn wider, around it."
    if has_host:
        caption += f" The host's {noun} is modelled."
    for name, curve, found in zip(
        names_of(sweep, others, curves, 60), curves.values(), crossings, strict=True
    ):
        if has_host and numeric and (contests := contests_along(curve, x, time)):
            words = host_marks.verdict(contests, found, short(sweep, x), is_log)
            caption += f" With {name}, {words}." if name else f" T{words[1:]}."
    return Picture(_name(sweep, "scaling", [x], time), caption, draw)


def heat_map(
    sweep: StoredSweep, x: str, y: str, time: str, where: Mapping[str, str]
) -> Picture | None:
    cells = selected(sweep, where)
    if not _milliseconds(cells, time):
        return None
    while others := free(sweep, cells, [x, y]):
        cells = held(cells, others[-1], time)
    columns, rows = (in_order(cell.keys[key] for cell in cells) for key in (x, y))
    groups = grouped(cells, [x, y])
    times = {at: median(ms) for at, group in groups.items() if (ms := _milliseconds(group, time))}
    filled = [len({at[side] for at in times}) for side in (0, 1)]
    if min(filled) < 2 or len(groups) <= max(len(columns), len(rows)):
        return None
    wins = {
        (columns.index(a), rows.index(b)): contest.is_won
        for (a, b), group in groups.items()
        if time in HOST_ALONE and (contest := contest_of(group, time))
    }

    def draw(ax: Axes) -> None:
        grid = np.array([[times.get((a, b), np.nan) for a in columns] for b in rows])
        ends = [min(times.values()) / 1.01, max(times.values()) * 1.01]
        norm, edges = (
            LogNorm(ends[0], ends[1]),
            [np.arange(len(side) + 1) - 0.5 for side in (columns, rows)],
        )
        mesh = ax.pcolormesh(*edges, grid, cmap=SHADES, norm=norm, edgecolors="white", lw=0.5)
        for (a, b), group in groups.items() if len(columns) <= 10 and len(rows) <= 24 else ():
            ms = times.get((a, b))
            state = "–" if group[0].state == "complete" else plain(group[0].state, 8)
            ink = style.ink_on(SHADES(norm(ms))) if ms else DARK
            look = {
                "ha": "center",
                "va": "center",
                "size": SMALL - (len(columns) > 6),
                "color": ink,
            }
            ax.text(columns.index(a), rows.index(b), style.number(ms) if ms else state, **look)
        _tick_x(ax, range(len(columns)), _ticks(sweep, x, columns))
        every = -(-len(rows) // 24)
        ax.set_yticks(range(0, len(rows), every), _ticks(sweep, y, rows[::every]))
        with_y = [k for k in varying(sweep, cells) if len(grouped(cells, [y, k])) == len(rows)]
        with_x = [k for k in varying(sweep, cells) if k not in with_y]
        across, up = _axis_label(sweep, x, cells, with_y), _axis_label(sweep, y, cells, with_x)
        style.dress(ax, plain(across, 60), plain(up, 40), None)
        bar = ax.figure.colorbar(mesh, ax=ax)
        style.log_ticks(bar.ax.yaxis, ends[1] / ends[0])
        bar.ax.tick_params(labelsize=SMALL)
        bar.set_label(_label(sweep, cells, time), size=style.NORMAL)
        host_marks.outline_wins(ax, wins)
        style.title(ax, title_of(sweep, cells, where), not all(wins.values()))

    noun = WORDS[time].dimension.noun
    caption = f"The best {noun} by {x} and {y}."
    if len(cells) > len(groups):
        caption += " Each is the median of its seeds."
    if wins:
        won = f"{sum(wins.values())} of {len(wins)} settings"
        caption += f" The device beats the host's modelled {noun} in {won}."
    size = style.WIDTH, min(max(3.2, 1.2 + 0.24 * len(rows)), 7)
    return Picture(_name(sweep, "heat", [x, y], time), caption, draw, size)


def speedups(sweep: StoredSweep, time: str, where: Mapping[str, str]) -> Picture | None:
    cells = selected(sweep, where)
    keys = varying(sweep, cells)
    groups = grouped(cells, keys)
    bars = [
        (name or "all cells", gains)
        for name, group in zip(names_of(sweep, keys, groups, 44), groups.values(), strict=True)
        if (gains := [gain for cell in group if (gain := cell.speedup(time))])
    ]
    if not bars:
        return None
    mean = geometric_mean(median(gains) for _, gains in bars)
    noun = WORDS[time].dimension.noun
    caption = f"The baseline's {noun} over the tuned {noun}."
    if any(g[1:] for _, g in bars):
        caption += " Bars are medians of seeds, and lines their range."
    note = ""
    if len(bars) > _MOST_BARS:
        note = f"\nthe {_MOST_BARS // 2} highest and lowest of {len(bars)}; the mean is of all"
        bars.sort(key=lambda bar: -median(bar[1]))
        bars[_MOST_BARS // 2 : -_MOST_BARS // 2] = []

    def draw(ax: Axes) -> None:
        low, middle, high = ([f(gains) for _, gains in bars] for f in (min, median, max))
        ax.barh(range(len(bars)), middle, 0.65, color=BLUE)
        ax.hlines(range(len(bars)), low, high, color="black", linewidth=1)
        ax.axvline(1, color=VERMILION, linestyle="--", linewidth=1.2, label="baseline")
        ax.axvline(mean, color=DARK, linestyle=":", label=f"geometric mean, {mean:.2f}×")
        style.name_rows(ax, [plain(name, 50) for name, _ in bars])
        style.note_bars(ax, [max(*high, 1)] * len(bars), [f"{x:.2f}×" for x in middle], 0.14)
        name = style.time_name(time, basis_of_cells(cells))
        gain = WORDS[time].dimension.gain
        style.dress(ax, f"{gain} over the baseline (×), in\n{name}{note}", "", "x")
        heading = "\n".join(plain(short(sweep, key), 18) + "," for key in keys)[:-1]
        place: dict[str, Any] = {
            "xycoords": "axes fraction",
            "textcoords": "offset points",
            "ha": "right",
        }
        ax.annotate(heading, (0, 1), (-4, 2), va="bottom", size=SMALL, style="italic", **place)
        style.legend(ax)

    size = style.WIDTH, 1.2 + 0.12 * len(keys) + 0.2 * len(bars)
    return Picture(_name(sweep, "speedups", [], time), caption, draw, size)
