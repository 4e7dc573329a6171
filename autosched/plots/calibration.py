"""Modelled against measured times."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

from matplotlib.axes import Axes

from autosched.files import first_bytes
from autosched.plots import style
from autosched.plots.style import BLUE, GREEN, GREY, ORANGE, Picture

PhaseTimes = Mapping[str, Sequence[tuple[float, float]]]
"""For each phase, the measured and the modelled seconds of each row."""

_TITLE = "A fit by autosched calibrate"


def plot_calibration(ax: Axes, points: PhaseTimes) -> None:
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


def calibration_png(points: PhaseTimes) -> bytes:
    draw = partial(plot_calibration, points=points)
    picture = Picture("calibration", "Modelled against measured times.", draw, (4.6, 4.6))
    return picture.file("png", Title=_TITLE)


def picture_beside(target: Path) -> Path:
    """Return the name for a target file's picture. It replaces only that of an earlier fit."""
    numbered = (target.with_name(f"{target.stem}-{n}.png") for n in count(2))
    return next(
        path
        for path in chain([target.with_suffix(".png")], numbered)
        if not os.path.lexists(path) or _TITLE.encode() in first_bytes(path, 512)
    )
