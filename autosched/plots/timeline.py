"""The winner's call along the device's clock, with a row for each unit."""

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from autosched.plots import style
from autosched.plots.style import BLUE, GREEN, GREY, ORANGE, PALE, PURPLE, Picture, plain
from autosched.store.stored_run import StoredRun
from autosched.store.timeline import TIMELINE, UNIT, Timeline, TraceEvent

_COLOURS = {
    "scatter": ORANGE,
    "starting": GREY,
    "kernel": BLUE,
    "waiting": PALE,
    "gather": GREEN,
    "host": PURPLE,
}
_MOST_STEPS = 120
_Box = tuple[float, float, float, float]
"""Its start and duration in microseconds, its first row and its height in units."""


def timeline(run: StoredRun) -> Picture | None:
    path = run.folder / TIMELINE
    if not (run.is_finished and (best := run.summary.best) and path.exists()):
        return None
    stored = Timeline.read(path)
    if not (slices := stored.slices):
        return None
    steps = [event for event in slices if event.cat != UNIT]
    if is_cropped := len(steps) > _MOST_STEPS:
        slices = [event for event in slices if event.ts < steps[_MOST_STEPS].ts] or slices
    units = max(int(event.args.get("units", 0)) for event in slices)
    boxes, unit, objective = _boxes(slices, units), stored.otherData.unit, run.summary.objective

    def draw(ax: Axes) -> None:
        for kind, colour in _COLOURS.items():
            look = {"facecolors": colour, "antialiased": False, "zorder": int(kind != "waiting")}
            ax.add_collection(PolyCollection([_corners(*box) for box in boxes[kind]], **look))
        _, _, top, height = _host_row(0, 0, units)
        ticks = MaxNLocator(4, integer=True).tick_values(0, max(units - 1, 1))
        numbers = [int(tick) for tick in ticks if 0 <= tick < units]
        ax.set_yticks([top + height / 2, *(n + 0.5 for n in numbers)], ["host", *map(str, numbers)])
        ax.set(xlim=(0, max(x.ts + x.dur for x in slices) / 1e3), ylim=(max(units, 1), top))
        label = style.time_label("device_s", style.basis_of([objective], best.is_time_extrapolated))
        style.dress(ax, label, plain(unit) if units else "", None)
        shown = [
            Patch(color=colour, label=kind)
            for kind, colour in _COLOURS.items()
            if any(duration for _, duration, _, _ in boxes[kind])
        ]
        style.legend(ax, len(shown), shown)

    caption = (
        f"One call of the best, with a row for each {unit}. In a launch, all wait for the slowest. "
        "What a host loop repeats is drawn once, for all its times."
    )
    if is_cropped:
        caption += f" Only the first {_MOST_STEPS} of {len(steps):,} steps are drawn."
    return Picture("timeline", caption, draw)


def _boxes(slices: list[TraceEvent], units: int) -> dict[str, list[_Box]]:
    boxes = {kind: list[_Box]() for kind in _COLOURS}
    uneven = {event.ts for event in slices if event.cat == UNIT}
    for event in slices:
        rows = event.args.get("first_unit", 0), event.args.get("units", units)
        if event.cat == "host":
            boxes["host"].append(_host_row(event.ts, event.dur, units))
        elif event.cat == "kernel":
            overhead = event.args.get("overhead_us", event.dur)  # A reload is all overhead.
            boxes["starting"].append((event.ts, overhead, *rows))
            kind = "waiting" if event.ts + overhead in uneven else "kernel"
            boxes[kind].append((event.ts + overhead, event.dur - overhead, *rows))
        elif (kind := "kernel" if event.cat == UNIT else event.cat) in boxes:
            boxes[kind].append((event.ts, event.dur, *rows))
    return boxes


def _host_row(start: float, duration: float, units: int) -> _Box:
    """The host's row stands above the units' rows, and takes a tenth of their height."""
    height = max(units, 1) / 10
    return start, duration, -1.3 * height, height


def _corners(start: float, duration: float, top: float, height: float) -> list[tuple[float, float]]:
    left, right = start / 1e3, (start + duration) / 1e3
    return [(left, top), (right, top), (right, top + height), (left, top + height)]
