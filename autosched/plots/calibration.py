"""Modelled against measured times."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes

from autosched.plots import style
from autosched.plots.style import BLUE, GREEN, GREY, ORANGE, Picture

Points = Mapping[str, Sequence[tuple[float, float]]]
"""For each phase, the measured and the modelled seconds of each row."""


def plot_calibration(ax: Axes, points: Points) -> None:
    marks = zip(points.items(), (ORANGE, BLUE, GREEN), ["v", "o", "^"], strict=False)
    for (phase, pairs), colour, marker in marks:
        if pairs:
            measured, modelled = ([pair[side] * 1e3 for pair in pairs] for side in (0, 1))
            ax.scatter(measured, modelled, s=16, color=colour, marker=marker, label=phase)
    times = [time * 1e3 for pairs in points.values() for pair in pairs for time in pair if time]
    limits = min(times) / 2, max(times) * 2
    ax.plot(limits, limits, color=GREY, linewidth=1, zorder=0.9)
    style.log_scale(ax, "x", limits)
    style.log_scale(ax, "y", limits)
    ax.set_aspect("equal")
    style.dress(ax, "measured on hardware (ms)", "modelled, with the row left out (ms)", "both")
    style.legend(ax)


def calibration_png(points: Points) -> bytes:
    draw = partial(plot_calibration, points=points)
    return Picture("calibration", "Modelled against measured times.", draw, (4.6, 4.6)).file("png")
