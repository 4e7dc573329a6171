"""The roofline: a schedule's operations a second against what its DMA traffic allows."""

import numpy as np
from matplotlib.axes import Axes

from autosched.plots import style
from autosched.plots.style import BLUE, DARK, GREY, ORANGE, Picture
from autosched.store.result import Summary

_GIGA = 1e9


def roofline(summary: Summary) -> Picture | None:
    why, best = summary.why, summary.best
    if not (why and best and why["operations"]["count"] and why["dma_bytes"]["count"]):
        return None
    if best.on_host:  # The count includes the host's operations, which no roof here bounds.
        return None
    peak, bandwidth = why["operations"]["peak_per_s"], why["dma_bytes"]["peak_per_s"]
    if not (peak and bandwidth):
        return None
    intensity, ridge = why["operations"]["count"] / why["dma_bytes"]["count"], peak / bandwidth
    running = sum(why["kernel"].values()) - why["kernel"]["launches_s"]
    marks = {
        "the best, while its kernels run": (why["operations"]["count"] / running, "o", BLUE),
        "the best, a whole call": (why["operations"]["per_s"], "s", ORANGE),
    }

    def draw(ax: Axes) -> None:
        xs = np.array([min(intensity, ridge) / 8, ridge, max(intensity, ridge) * 8])
        roof = np.minimum(xs * bandwidth, peak) / _GIGA
        ax.plot(xs, roof, color=DARK, label="the machine's peak")
        ax.axvline(intensity, color=GREY, linewidth=0.6, linestyle=":")
        for label, (rate, marker, colour) in marks.items():
            ax.plot([intensity], [rate / _GIGA], marker, color=colour, label=label)
        rates = [*roof.tolist(), *(rate / _GIGA for rate, _, _ in marks.values())]
        style.log_scale(ax, "x", xs.tolist())
        style.log_scale(ax, "y", rates)
        style.dress(
            ax,
            "operations for each byte of DMA",
            f"G operations a second, {summary.device_is}",
            "both",
        )
        style.legend(ax)

    caption = (
        "The roofline. Its slope is the DMA engines' bandwidth, and its top is the peak for this "
        "program's mix of arithmetic. A whole call also pays for transfers, launches and the host."
    )
    return Picture("roofline", caption, draw)
