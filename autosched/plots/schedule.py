"""The schedule itself: a column for each operand, and a row for each tier, zooming in.

It is drawn on one `Axes`, whose units are inches at the picture's own size.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

from autosched.formatting import plural
from autosched.plots import style
from autosched.plots.operands import LAUNCH, Distribution, NamedOperand
from autosched.plots.style import DARK, PALE, SHADES, Picture, plain, shortened
from autosched.plots.tiling import BlockGrid, Tier, changes, tiling

_MOST_OPERANDS = 4
_LEFT, _HEAD, _FOOT = 1.15, 0.75, 0.3
_GUTTER, _PANEL, _ROW = 0.62, 1.15, 1.72
_STRIP = 0.3
_FONT = 7
_LETTER = 0.064
"""The width of a digit, in inches."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


def schedule(found: Distribution, name: str, is_alone: bool) -> Picture:
    by_size = sorted(found.operands, key=lambda o: (o.role == "input", -prod(o.shape)))
    chosen = [*by_size[:1], *sorted(by_size[1:], key=lambda o: -prod(o.shape))][:_MOST_OPERANDS]
    operands = [o for o in found.operands if any(o is other for other in chosen)]
    tiers = found.tiers
    width = max(style.WIDTH, _LEFT + 1.8 * len(operands))
    size = width, _HEAD + _ROW * len(tiers) + _FOOT
    column = min((width - _LEFT - 0.1) / max(len(operands), 1), 2.7)
    units = " × ".join(plural(level.count, shortened(level.name, 10)) for level in found.levels)
    title = f"{'On' if is_alone else f'{shortened(found.name, 48)} on'} {units or 'one leaf'}"
    if found.launches.count > 1:
        title += f", in {found.launches.count:,} launches"
    if len(operands) < len(found.operands):
        title += f" ({len(operands)} of {len(found.operands)} operands)"

    def draw(ax: Axes) -> None:
        canvas = _Canvas(ax, size)
        canvas.text(0.08, 0.16, plain(title, int(width * 13)), size=9, weight="bold")
        for depth, tier in enumerate(tiers):
            _key(canvas, _HEAD + depth * _ROW, tier, tiers[depth - 1] if depth else None)
        for number, operand in enumerate(operands):
            left = _LEFT + number * column + _GUTTER
            right = left + column - _GUTTER
            middle, letters = (left + right) / 2 - 0.1, int(column / _LETTER) - 3
            shape = "×".join(map(str, operand.real)) or "scalar"
            canvas.text(middle, 0.42, plain(operand.name, 18), ha="center", size=8, weight="bold")
            canvas.text(middle, 0.58, plain(f"{operand.role}, {shape}", letters), ha="center")
            for depth in range(len(tiers)):
                top = _HEAD + depth * _ROW
                _panel(canvas, (left, top, right, top + _PANEL), found, operand, depth)
        canvas.finish()

    caption = (
        f"Which tile of each operand{'' if is_alone else f' of {found.name}'} lands on which unit. "
        "Each row zooms into what the first unit of the row above holds; gaps are closed up. "
        "Ticks are the operand's indices."
    )
    return Picture(name, caption, draw, size, has_margins=False)


class _Canvas:
    """Collects boxes by their look, since one collection draws far faster than many patches."""

    def __init__(self, ax: Axes, size: tuple[float, float]) -> None:
        self.ax, self.size = ax, size
        ax.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
        ax.set_axis_off()
        self.scale = ax.get_window_extent().width / ax.figure.dpi / size[0]
        self.marks: dict[str, list[Box]] = {"several": [], "padding": [], "none": []}

    def text(self, x: float, y: float, text: str, size: float = _FONT, **look: Any) -> None:
        self.ax.text(x, y, text, size=size * self.scale, **{"va": "center", **look})

    def boxes(self, boxes: Sequence[Box], **look: Any) -> None:
        corners = [[(a, b), (c, b), (c, d), (a, d)] for a, b, c, d in boxes]
        self.ax.add_collection(PolyCollection(corners, **look), autolim=False)

    def finish(self) -> None:
        """Draw the marks that were used, and say what they mean."""
        hatched = {"facecolor": "none", "linewidth": 0}
        x, y = _LEFT + _GUTTER, self.size[1] - _FOOT / 2
        for mark, words, look in (
            (
                "several",
                "on several (coloured as the first)",
                {"hatch": "///", "edgecolor": "#FFFFFF60"},
            ),
            ("padding", "padding", {"hatch": "xxxx", "edgecolor": style.VERMILION}),
            ("none", "on none of these", {"facecolor": PALE}),
        ):
            if self.marks[mark]:
                sample = (x, y - 0.06, x + 0.24, y + 0.06)
                self.boxes([sample], facecolor=SHADES(0.3) if mark == "several" else "white")
                self.boxes([*self.marks[mark], sample], **(hatched | look), zorder=2)
                self.text(x + 0.3, y, words)
                x += 0.5 + len(words) * _LETTER * 0.85


def _shade(unit: Any, count: int) -> Any:
    return SHADES(0.08 + 0.88 * np.asarray(unit) / max(count - 1, 1))


def _key(canvas: _Canvas, top: float, tier: Tier, outer: Tier | None) -> None:
    canvas.text(0.08, top + 0.07, f"by {plain(tier.name, 9)}", size=8, weight="bold")
    canvas.text(0.08, top + 0.24, f"in {plain(outer.name, 10)} 0" if outer else "whole operand")
    steps = min(tier.count, 64)
    edges = np.linspace(0.08, 0.95, steps + 1)
    bar = [(edges[n], top + 0.4, edges[n + 1], top + 0.52) for n in range(steps)]
    canvas.boxes(bar, facecolors=_shade(np.arange(steps), steps), edgecolors="face", linewidths=0.2)
    canvas.text(0.08, top + 0.62, "0")
    canvas.text(0.95, top + 0.62, f"{tier.count - 1:,}" if tier.count > 1 else "", ha="right")


def _sides(tiles: BlockGrid) -> tuple[list[int], list[int]]:
    """Return the axes that run down and across: those that are cut, or else the longest."""
    axes = range(len(tiles.axes))
    shown = [axis for axis in axes if len(tiles.starts[axis]) > 1]
    spare = sorted(set(axes) - set(shown), key=lambda a: tiles.starts[a][0] - tiles.stops[a][0])
    shown = sorted([*shown, *spare[: max(2 - len(shown), 0)]])
    return shown[: len(shown) // 2], shown[len(shown) // 2 :]


def _edges(tiles: BlockGrid, axes: Sequence[int], start: float, stop: float) -> NDArray[np.float64]:
    lengths = [(tiles.stops[axis] - tiles.starts[axis]).astype(float) for axis in axes]
    ends = np.cumsum(reduce(np.multiply.outer, lengths, np.ones(1)).ravel())
    return start + (stop - start) * np.insert(ends / ends[-1], 0, 0)


def _panel(
    canvas: _Canvas, box: Box, found: Distribution, operand: NamedOperand, depth: int
) -> None:
    tier, tiles = found.tiers[depth], tiling(operand.window, found.tiers, depth)
    down, across = _sides(tiles)
    left, top, right, bottom = box
    if not down:
        top, bottom = (top + bottom - _STRIP) / 2, (top + bottom + _STRIP) / 2
    ys, xs = _edges(tiles, down, top, bottom), _edges(tiles, across, left, right)
    holders = tiles.holders.reshape(-1, len(ys) - 1, len(xs) - 1)
    canvas.marks["padding"] += [(left, a, right, b) for a, b in _padding(tiles, down, operand, ys)]
    canvas.marks["padding"] += [
        (a, top, b, bottom) for a, b in _padding(tiles, across, operand, xs)
    ]
    rows, columns = changes(holders, 1), changes(holders, 2)
    holders, ys, xs = holders[:, rows][:, :, columns], ys[[*rows, -1]], xs[[*columns, -1]]
    counts, firsts = holders.sum(axis=0), holders.argmax(axis=0)
    blocks, colours = list[Box](), list[Any]()
    for row, column in np.ndindex(counts.shape):
        block = (xs.item(column), ys.item(row), xs.item(column + 1), ys.item(row + 1))
        if counts[row, column] != 1:
            canvas.marks["several" if counts[row, column] else "none"].append(block)
        if counts[row, column]:
            blocks.append(block)
            colours.append(_shade(firsts[row, column], tier.count))
            _label(canvas, block, holders[:, row, column], tier, colours[-1])
    is_coarse = min(np.median(np.diff(xs)), np.median(np.diff(ys))) > 0.02
    lines = {"edgecolors": "white" if is_coarse else "face", "linewidths": 0.25 * canvas.scale}
    canvas.boxes(blocks, facecolors=colours, **lines)
    frame = (left, top, right, bottom)
    canvas.boxes([frame], facecolor="none", edgecolor=DARK, linewidth=0.5, zorder=3)
    _ticks(canvas, frame, tiles, (down, across), operand)
    notes = _notes(found, operand, depth, tiles, (down, across))
    for line, note in enumerate(notes[:2]):
        text = plain(note, int((right - left + _GUTTER) / _LETTER) + 2)
        canvas.text(
            (left + right) / 2 - 0.1, bottom + 0.25 + line * 0.13, text, ha="center", color=DARK
        )


def _label(canvas: _Canvas, block: Box, holds: NDArray[np.bool_], tier: Tier, colour: Any) -> None:
    width, height = block[2] - block[0], block[3] - block[1]
    if min(width, height) < 0.095:
        return
    units = np.flatnonzero(holds).tolist()
    steps = set(np.diff(units).tolist())
    if len(units) <= 2 and len(units) < max(tier.count, 2):
        text = ",".join(map(str, units))
    elif len(units) == len(holds):
        text = "all"
    elif len(steps) == 1:
        text = f"{units[0]}{'–' if steps == {1} else f',{units[1]}…'}{units[-1]}"
    else:
        text = f"{units[0]} +{len(units) - 1}"
    length = len(text) * _LETTER + 0.01
    if length <= max(width, height):
        x, y = (block[0] + block[2]) / 2, (block[1] + block[3]) / 2
        backing = {"facecolor": colour, "linewidth": 0, "pad": 0.9} if steps else None
        look = {"color": style.ink_on(colour), "rotation": 90 * (length > width), "bbox": backing}
        canvas.text(x, y + 0.006, text, 6, ha="center", zorder=4, **look)


def _padding(
    tiles: BlockGrid, axes: Sequence[int], operand: NamedOperand, edges: NDArray[np.float64]
) -> list[tuple[float, float]]:
    """Return the stretches of one side that lie past the real data."""
    parts = [np.ones(1)]
    for axis in axes:
        starts, stops, group = tiles.starts[axis], tiles.stops[axis], tiles.axes[axis]
        real = operand.real[group[0]] * prod(operand.shape[a] for a in group[1:]) if group else 1
        parts.append(np.clip((real - starts) / (stops - starts), 0, 1))
    shares = reduce(np.multiply.outer, parts).ravel()
    ends = edges[:-1] + shares * np.diff(edges)
    return [(ends[n], edges[n + 1]) for n in np.flatnonzero(shares < 1)]


def _axis_name(tiles: BlockGrid, axis: int, operand: NamedOperand) -> str:
    return "·".join(operand.axes[a] for a in tiles.axes[axis])


def _ticks(
    canvas: _Canvas,
    box: Box,
    tiles: BlockGrid,
    sides: Sequence[Sequence[int]],
    operand: NamedOperand,
) -> None:
    """Label a side with its name and its first and last index. Notes cover nested axes."""
    left, top, right, bottom = box
    for is_across, axes in enumerate(sides):
        if not axes or not operand.shape:
            continue
        name = ", ".join(_axis_name(tiles, axis, operand) for axis in axes)
        first = ", ".join(str(tiles.starts[axis][0]) for axis in axes)
        last = ", ".join(str(tiles.stops[axis][-1] - 1) for axis in axes)
        look: dict[str, Any] = {"ha": "center", "style": "italic"}
        if is_across:
            room = int((right - left) / _LETTER) - len(first) - len(last) - 1
            canvas.text(left, bottom + 0.09, first, 6.5)
            if last != first:
                canvas.text(right, bottom + 0.09, shortened(last, 12), 6.5, ha="right")
            x = (left + right + (len(first) - len(last)) * _LETTER * 0.9) / 2
            canvas.text(x, bottom + 0.09, plain(name, room) if room > 2 else "", **look)
        else:
            canvas.text(left - 0.03, top + 0.04, shortened(first, 10), 6.5, ha="right")
            if last != first:
                canvas.text(left - 0.03, bottom - 0.04, shortened(last, 10), 6.5, ha="right")
            canvas.text(
                left - 0.12,
                (top + bottom) / 2,
                plain(name, 15),
                rotation=90 * (len(name) > 2),
                **look,
            )


def _notes(
    found: Distribution,
    operand: NamedOperand,
    depth: int,
    tiles: BlockGrid,
    sides: Sequence[Sequence[int]],
) -> list[str]:
    tier, notes = found.tiers[depth], list[str]()
    name = shortened(tier.name, 10)
    if tiles.is_cropped:
        notes.append("cropped: too finely cut")
    if len(tiles.holders) < tier.count:
        notes.append(f"only the first {len(tiles.holders):,} are shown")
    is_same = tier.count > 1 and not set(tier.variables) & set(operand.window.offset.vars)
    if is_same and tier.name == LAUNCH:
        notes.append("the same in every launch")
    elif is_same and tier in found.levels[len(found.levels) - operand.shared_levels :]:
        notes.append(f"one copy, shared by {name}s")
    elif is_same:
        notes.append(f"a copy for each {name}")
    if depth == len(found.tiers) - 1:
        notes.append(f"a leaf holds {'×'.join(map(str, operand.window.shape)) or 1}")
    hidden: list[str] = []
    for axis, starts in enumerate(tiles.starts):
        if axis in (*sides[0], *sides[1]):
            continue
        start, stop = int(starts[0]), int(tiles.stops[axis][0])
        if stop - start < prod(operand.shape[a] for a in tiles.axes[axis]):
            span = f"{start}–{stop - 1}" if stop > start + 1 else str(start)
            hidden.append(f"{_axis_name(tiles, axis, operand)} {span}")
    if hidden:
        notes.append(f"at {', '.join(hidden)}")
    return notes
