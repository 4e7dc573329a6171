"""The time of each trial, and the best so far, beside the baseline and plain numpy."""

import io
from collections.abc import Sequence
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from autosched.plots.style import BLUE, GREEN, GREY, VERMILION
from autosched.store.trial import Trial


def plot_convergence(
    ax: Axes, trials: Sequence[Trial], numpy_s: float | None, numpy_is: str
) -> None:
    timed = [(t, t.values[0] * 1e3) for t in trials if t.values]
    numbers, times = [trial.number for trial, _ in timed], [time for _, time in timed]
    ax.scatter(numbers, times, s=14, color=GREY, label="trial")
    best = list(accumulate(times, min))
    ax.step(numbers, best, where="post", color=BLUE, linewidth=2, label="best so far")
    for time in (time for trial, time in timed if trial.candidate.is_baseline):
        ax.axhline(time, color=VERMILION, linestyle="--", label="baseline")
    if numpy_s:
        ax.axhline(numpy_s * 1e3, color=GREEN, linestyle=":", label=numpy_is)
    ax.set(xlabel="trial", ylabel="wall time on the numpy backend (ms)", yscale="log")
    low, high = ax.get_ylim()
    ax.set_ylim(low / 1.3, high * 1.3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)


def convergence_png(trials: Sequence[Trial], numpy_s: float | None, numpy_is: str) -> bytes:
    figure, content = Figure(figsize=(7, 4), dpi=130, layout="constrained"), io.BytesIO()
    plot_convergence(figure.subplots(), trials, numpy_s, numpy_is)
    figure.savefig(content, format="png")
    return content.getvalue()
