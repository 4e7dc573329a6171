"""Modelled against measured times."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from autosched.plots.style import BLUE, GREEN, GREY, VERMILION

Points = Mapping[str, Sequence[tuple[float, float]]]
"""For each phase, the measured and the modelled seconds of each row."""


def plot_calibration(ax: Axes, points: Points) -> None:
    marks = zip(points.items(), (VERMILION, BLUE, GREEN), ["v", "o", "^"], strict=False)
    for (phase, pairs), colour, marker in marks:
        if pairs:
            measured, modelled = ([pair[side] * 1e3 for pair in pairs] for side in (0, 1))
            ax.scatter(measured, modelled, s=22, color=colour, marker=marker, label=phase)
    times = [time * 1e3 for pairs in points.values() for pair in pairs for time in pair if time]
    limits = min(times) / 3.2, max(times) * 3.2
    ax.plot(limits, limits, color=GREY, linewidth=1, zorder=0)
    ax.set(xscale="log", yscale="log", xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel="measured on hardware (ms)", ylabel="modelled, with the row left out (ms)")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="upper left", frameon=False)


def calibration_png(points: Points) -> bytes:
    figure, content = Figure(figsize=(5, 5), dpi=130, layout="constrained"), io.BytesIO()
    plot_calibration(figure.subplots(), points)
    figure.savefig(content, format="png")
    return content.getvalue()
