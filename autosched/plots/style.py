"""One look for all pictures. The colours suit colour-blind readers, after Okabe and Ito."""

import io
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any, Literal

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from autosched.store.measures import WORDS, device_basis
from autosched.store.stored_run import StoredRun
from autosched.targets.constants import is_of_energy

BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
OKABE_ITO = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, "#000000")
DARK, PALE = "#444444", "#E6E6E6"
SHADES = colormaps["viridis"]
MARKERS = "osD^vPX"

WIDTH, HEIGHT = 6.5, 3.6
"""In inches: the text width of a one-column paper."""
SMALL, NORMAL = 8, 9
_DPI = 160
_FILES: Any = {"pdf.fonttype": 42, "svg.hashsalt": "autosched"}
"""Publishers refuse Type 3 fonts, and the same data should give the same file."""
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Picture:
    name: str
    """The name of its file, with no suffix."""
    caption: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = (WIDTH, HEIGHT)
    has_margins: bool = True

    def on(self, ax: Axes | None = None) -> Axes:
        if ax is None:
            figure = Figure(self.size, _DPI, layout="constrained" if self.has_margins else None)
            FigureCanvasAgg(figure)
            ax = figure.subplots() if self.has_margins else figure.add_axes((0, 0, 1, 1))
        self.draw(ax)
        return ax

    def file(self, format: str, **metadata: str) -> bytes:
        figure = self.on().figure
        assert isinstance(figure, Figure)
        return saved(figure, format, _DPI, **metadata)


def saved(figure: Figure, format: str, dpi: int = _DPI, **metadata: str) -> bytes:
    entries = {**_UNDATED.get(format, {}), **metadata}
    with rc_context(_FILES), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        content = io.BytesIO()
        figure.savefig(content, format=format, dpi=dpi, metadata=entries or None)
    return content.getvalue()


def shortened(text: str, limit: int) -> str:
    """Put text on one line, and cut its middle, since names often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    head = (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:head]}…{text[head + 1 - limit :]}"


def plain(text: str, limit: int = 30) -> str:
    """Turn a user's text into a label, which matplotlib must not take for a formula."""
    return shortened(text, limit).replace("$", r"\$")


def basis_of(objectives: Iterable[str], is_extrapolated: bool) -> str:
    """Say what the device times of runs with these objectives rest on."""
    return device_basis(objectives) + (" and extrapolated" if is_extrapolated else "")


def basis_of_runs(runs: Collection[StoredRun]) -> str:
    parts = (trial.measurement.device or {} for run in runs for trial in run.trials)
    assumed = {name for part in parts for name in part.get("extrapolated", ())}
    is_extrapolated = not all(map(is_of_energy, assumed))
    return basis_of((run.summary.objective for run in runs), is_extrapolated)


def time_name(time: str, basis: str) -> str:
    return WORDS[time].label.format(basis)


def time_label(time: str, basis: str, width: int = 60) -> str:
    return textwrap.fill(f"{time_name(time, basis)} ({WORDS[time].dimension.unit})", width)


def number(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def ink_on(colour: Any) -> str:
    red, green, blue = to_rgb(colour)
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"


def dress(ax: Axes, xlabel: str, ylabel: str, grid: Literal["x", "y", "both"] | None = "y") -> None:
    ax.set_xlabel(xlabel, size=NORMAL)
    ax.set_ylabel(ylabel, size=NORMAL)
    ax.tick_params(labelsize=SMALL, color=DARK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(DARK)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=PALE, linewidth=0.6)


def title(ax: Axes, text: str, has_legend_above: bool = False) -> None:
    pad = 24 if has_legend_above else None
    ax.set_title(plain(text, 70), size=SMALL, color=DARK, loc="left", pad=pad)


def layers_above(series: Sequence[Mapping[Any, float]], share: float = 0.01) -> list[int]:
    """Count, for each series of values, the later ones that have all its points and so hide it.

    Two values within `share` of each other are one point.

    >>> layers_above([{"a": 1, "b": 2}, {"a": 1, "b": 9}, {"a": 1.001, "b": 2}])
    [1, 0, 0]
    """

    def hides(later: Mapping[Any, float], own: Mapping[Any, float]) -> bool:
        return all(isclose(later.get(at, 0), value, rel_tol=share) for at, value in own.items())

    return [sum(hides(later, own) for later in series[n + 1 :]) for n, own in enumerate(series)]


def widened(layers: int, markersize: float = 4.5) -> dict[str, Any]:
    """Return the look of a line that still shows under so many equal ones."""
    return {"linewidth": 1.5 + 2.2 * layers, "markersize": markersize + 3.5 * layers}


def legend(ax: Axes, columns: int = 4, marks: Sequence[Any] | None = None) -> None:
    """Put the legend above the data, so that it hides none."""
    place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": columns}
    ax.legend(handles=marks, **place, frameon=False, fontsize=SMALL, columnspacing=1.4)


def log_scale(ax: Axes, side: Literal["x", "y"], values: Sequence[float]) -> None:
    """Scale an axis to hold the values, with plain numbers at its ticks even in a narrow range."""
    margin = max((max(values) / min(values)) ** 0.06, 1.05)
    low, high = min(values) / margin, max(values) * margin
    ax.set(**{f"{side}lim": (low, high), f"{side}scale": "log"})
    log_ticks(ax.xaxis if side == "x" else ax.yaxis, high / low)


def log_ticks(axis: Axis, ratio: float) -> None:
    steps = LogLocator(subs=(1, 2, 5) if ratio < 300 else (1,))
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]) if ratio < 8 else steps)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.8g}"))


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Name the rows of horizontal bars, with the first on top."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def note_bars(ax: Axes, ends: Sequence[float], notes: Sequence[str], room: float = 0.2) -> None:
    """Write a note after each row's bar, in the last part `room` of the axis."""
    style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": SMALL}
    for row, (end, note) in enumerate(zip(ends, notes, strict=True)):
        ax.annotate(note, (end, row), (4, 0), **style)
    ax.set_xlim(0, max(ends) / (1 - room) or 1)


def rows_size(rows: int, each: float = 0.26) -> tuple[float, float]:
    return WIDTH, 1.1 + rows * each


def side_legend(ax: Axes, marks: Sequence[Any], names: Sequence[str], title: str = "") -> None:
    """Make a legend of users' names, which may be long, or start with `_`, which hides one."""
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    names = [f"\N{ZERO WIDTH SPACE}{name}" if name.startswith("_") else name for name in names]
    ax.legend(
        marks, names, title=title, frameon=False, fontsize=SMALL, title_fontsize=SMALL, **place
    )


def with_machines(label: str, time: str, machines: Sequence[str]) -> str:
    """Add a warning to the label of wall times that were taken on several computers."""
    return f"{label}\non unlike computers" if time == "wall_s" and len(machines) > 1 else label
