"""The host in the pictures of a sweep: the marks of break-even, and their words."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from autosched.plots import style
from autosched.plots.break_even import BreakEven, Contest
from autosched.plots.style import DARK, VERMILION

HOST_LINE: Mapping[str, Any] = {"linewidth": 1.6, "marker": "_", "markersize": 9, "zorder": 3}
_CROSSING: Mapping[str, Any] = {
    "marker": "*",
    "markersize": 12,
    "markerfacecolor": "white",
    "linestyle": "",
    "zorder": 4,
}
_BRACKET: Mapping[str, Any] = {"linewidth": 8, "alpha": 0.3, "solid_capstyle": "butt", "zorder": 1}


def mark_break_even(ax: Axes, found: BreakEven, is_logarithmic: bool, colour: str) -> None:
    """Draw a hollow star where the lines cross, or else a band between the two cells."""
    if crossing := found.interpolated(is_logarithmic):
        ax.plot(crossing[0], crossing[1] * 1e3, color=colour, **_CROSSING)
    else:
        ax.plot(found.places, [x.winner * 1e3 for x in found.contests], color=colour, **_BRACKET)


def legend_of(found: Sequence[BreakEven], is_logarithmic: bool) -> dict[str, Line2D]:
    kinds = {x.interpolated(is_logarithmic) is not None for x in found}
    entries = {
        True: ("break-even, interpolated", _CROSSING),
        False: ("break-even lies in this step", _BRACKET),
    }
    return {
        name: Line2D([], [], color=DARK, **look)
        for kind, (name, look) in entries.items()
        if kind in kinds
    }


def note_of(found: Sequence[BreakEven], is_logarithmic: bool) -> str:
    """Return what a curve's name gains in the legend."""
    if len(found) != 1:
        return f"\n({len(found)} break-even points)" if found else ""
    if (crossing := found[0].interpolated(is_logarithmic)) and not found[0].is_exact:
        return f"\n(break-even ≈ {_rounded(crossing[0])})"
    low, high = (style.plain(value, 12) for value in found[0].values)
    return f"\n(break-even between\n{low} and {high})"


def verdict(
    contests: Mapping[str, Contest], found: Sequence[BreakEven], key: str, is_logarithmic: bool
) -> str:
    """Say where along `key` the device beats the host, as a sentence with no capital or stop."""
    if not found:
        amount = "every" if any(x.is_won for x in contests.values()) else "no"
        return f"the device beats the host at {amount} value that has a result"
    clauses: list[str] = []
    for change in found:
        (low, high), crossing = change.values, change.interpolated(is_logarithmic)
        verb = "starts" if change.is_start else "ceases"
        about = ""
        if crossing and not change.is_exact:
            about = f" (at about {_rounded(crossing[0])}, by interpolation)"
        clauses.append(f"{verb} to beat the host between {key} = {low} and {high}{about}")
    return f"the device {', and '.join(clauses)}"


def _rounded(place: float) -> str:
    """Two digits are all that an interpolation deserves."""
    return style.number(float(f"{place:.2g}"))


def outline_wins(ax: Axes, wins: Mapping[tuple[int, int], bool]) -> None:
    """In a heat map, mark the cells that do not beat the host, and their border with the rest."""
    edges: list[list[tuple[float, float]]] = []
    for (x, y), is_won in wins.items():
        if wins.get((x + 1, y), is_won) != is_won:
            edges.append([(x + 0.5, y - 0.5), (x + 0.5, y + 0.5)])
        if wins.get((x, y + 1), is_won) != is_won:
            edges.append([(x - 0.5, y + 0.5), (x + 0.5, y + 0.5)])
    look: dict[str, Any] = {"color": VERMILION, "linewidth": 2.5}
    ax.add_collection(LineCollection(edges, capstyle="round", **look), autolim=False)
    marks = [Line2D([], [], label="break-even", **look)] if edges else []
    if lost := [(x + 0.36, y + 0.3) for (x, y), is_won in wins.items() if not is_won]:
        cross: dict[str, Any] = {"marker": "X", "color": VERMILION, "markeredgecolor": "white"}
        label = "does not beat the host"
        marks += ax.plot(*zip(*lost, strict=True), linestyle="", label=label, **cross)
        style.legend(ax, marks=marks)
