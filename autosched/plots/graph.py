"""The tensor-centric and the class-centric graph, side by side.

Both are arc diagrams with one row a node, so that no label hides another at any size.
"""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.path import Path

from autosched.plots.style import DARK, OKABE_ITO, ink_on, saved

MAX_ROWS = 400
_ROW = 0.3
"""In inches, which are the units of both panels."""
_CHARACTER = 0.075
_MEMBER_LINES = 3
_LINES = {
    "broadcast": ":",
    "reduce": "-",
    "split": "--",
    "merge": "--",
    "resize": "-.",
    "index": "-.",
}

GraphPart = Mapping[str, Any]


def graph_picture(summary: GraphPart, format: str) -> bytes:
    tensors, classes = summary["tensors"], summary["classes"]
    palette = [*OKABE_ITO, *(colormaps["tab20b"](n * 7 % 20) for n in range(20))]
    palette += [colormaps["turbo"](n * 0.381 % 1) for n in range(len(classes))]
    # Unit axes come last, so that the classes that matter get the clearest colours.
    ranked = sorted(classes, key=lambda found: found["extent"] == 1)
    colours = {found["name"]: colour for found, colour in zip(ranked, palette, strict=False)}
    figure = Figure()
    left, right = figure.add_axes((0, 0, 1, 1)), figure.add_axes((0, 0, 1, 1))
    sizes = _tensors(left, tensors, classes, colours), _classes(right, summary, colours)
    width, height = sum(w for w, _ in sizes) + 0.6, max(h for _, h in sizes) + 0.8
    figure.set_size_inches(width, height)
    start = 0.2
    for ax, (span, _), title in zip((left, right), sizes, ("Tensors", "Classes"), strict=True):
        ax.set_position((start / width, 0, span / width, 1))
        ax.set(xlim=(0, span), ylim=(height - 0.6, -0.6))
        ax.set_axis_off()
        _text(ax, span / 2, -0.35, title, ha="center", size=12, weight="bold")
        start += span + 0.2
    return saved(figure, format, dpi=110)


def _text(ax: Axes, x: float, y: float, text: str, **style: Any) -> None:
    style = {"va": "center", "size": 8.5, "family": "monospace"} | style
    ax.text(x, y, text, parse_math=False, **style)


def _width(texts: Sequence[str]) -> float:
    return max(map(len, texts), default=0) * _CHARACTER + 0.15


def _cell(ax: Axes, x: float, y: float, width: float, text: str, colour: Any) -> None:
    ax.add_patch(Rectangle((x, y - 0.11), width - 0.04, 0.22, facecolor=colour))
    _text(ax, x + width / 2 - 0.02, y, text, ha="center", color=ink_on(colour))


def _arc(ax: Axes, x: float, start: float, end: float, reach: float, **style: Any) -> None:
    points = [(x, start), (x - reach, start), (x - reach, end), (x, end)]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=8, lw=0.9, **style))


def _reach(distance: float) -> float:
    return 0.2 + 1.5 * distance / (distance + 2.5)


def _tensors(
    ax: Axes, tensors: Sequence[GraphPart], classes: Sequence[GraphPart], colours: Mapping[str, Any]
) -> tuple[float, float]:
    rows = {tensor["name"]: number * _ROW for number, tensor in enumerate(tensors)}
    labels = {found["name"]: f"{found['name']}:{found['extent'] or '?'}" for found in classes}
    cell, margin = _width(list(labels.values())), 1.3
    cells = margin + _width(list(rows)) + 0.05
    ops = cells + cell * max((len(tensor["classes"]) for tensor in tensors), default=0) + 0.05
    for tensor in tensors:
        y = rows[tensor["name"]]
        _text(ax, margin + 0.05, y, tensor["name"])
        for axis, name in enumerate(tensor["classes"]):
            _cell(ax, cells + axis * cell, y, cell, labels[name], colours[name])
        _text(ax, ops, y, tensor["op"] or "input", color=DARK)
        for source in tensor["inputs"]:
            _arc(ax, margin, rows[source], y, _reach(abs(y - rows[source])), color=DARK)
    return ops + _width([tensor["op"] or "input" for tensor in tensors]), len(tensors) * _ROW


def _classes(ax: Axes, summary: GraphPart, colours: Mapping[str, Any]) -> tuple[float, float]:
    """Draw each class's box, its members, and the edges that leave it, in words and as arcs."""
    classes, margin = summary["classes"], 1.3
    cell = _width([f"{found['name']}:{found['extent'] or '?'}" for found in classes])
    rows, y, lines = dict[str, float](), 0.0, list[str]()
    for found in classes:
        name = found["name"]
        rows[name] = y
        _cell(ax, margin + 0.05, y, cell, f"{name}:{found['extent'] or '?'}", colours[name])
        leaving = (edge for edge in summary["edges"] if name in edge["from"])
        words = [
            f"{found['kind']} class",
            *(f"{e['type']} → {', '.join(e['to']) or 'scalar'}" for e in leaving),
        ]
        words += [
            f"recomputed as {m['recomputed_as']}"
            for m in summary["self_mappings"]
            if m["class"] == name
        ]
        head = textwrap.wrap("; ".join(dict.fromkeys(words)), 60)
        members = textwrap.wrap(
            " ".join(found["members"]), 60, max_lines=_MEMBER_LINES, placeholder=" …"
        )
        for number, line in enumerate((*head, *members)):
            _text(ax, margin + cell + 0.1, y, line, color="black" if number < len(head) else DARK)
            lines.append(line)
            y += 0.17
        y += 0.16
    for edge in summary["edges"]:
        for source, target in ((s, t) for s in edge["from"] for t in edge["to"] if s != t):
            reach = _reach(abs(rows[source] - rows[target]))
            style = {"color": colours[source], "linestyle": _LINES[edge["type"]]}
            _arc(ax, margin, rows[source], rows[target], reach, **style)
    return margin + cell + _width(lines), y
