"""The decisions for one compute, and the one canonical schedule that carries them out."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from autosched.ir.dtypes import Shape
from autosched.schedule.schedule import Schedule, swapped
from autosched.schedule.split_reduction import combiner_name
from autosched.space.outline import Buffer, ClassModel, Nest, Outline, Span, Staging, Tile
from autosched.space.placements import Placement
from autosched.space.tiles import largest_tiles
from autosched.targets.target import Target


@dataclass(frozen=True)
class Plan:
    outline: Outline
    target: Target
    placement: Placement
    host: Shape
    """The trips of each class's host loop."""
    sharing: Mapping[int | None, int]
    """The level of each input that is shared."""
    combined: int | None = None
    """The reduction class whose partials a memory's leaves combine."""
    staging: Staging | None = None
    tile: Shape = ()
    innermost: int | None = None
    """The class whose tile loop runs fastest."""

    @cached_property
    def leaf(self) -> Shape:
        return leaf_sizes(self.outline, self.placement.tile, self.host)

    def tile_loops(self, nest: Nest) -> list[int]:
        """The classes of a nest that have several tiles, outermost first."""
        looped = [n for n in nest.classes if self.tile[n] < self.leaf[n]]
        return sorted(looped, key=lambda number: number == self.innermost)

    def describe(self) -> dict[str, Any]:
        """As `schedule.json` gives it."""
        names = [level.name for level in self.target.hierarchy]
        outline, staging, classes = self.outline, self.staging, dict[str, Any]()
        for n, model in enumerate(outline.classes):
            outer = n < outline.outer
            levels = [factors[n] if outer else 1 for factors in self.placement.factors]
            classes[model.name] = {
                "kind": str(model.kind),
                "extent": model.extent,
                "levels": dict(zip(names, levels, strict=True)),
                "host": self.host[n] if outer else 1,
                "kernel": self.leaf[n],
                "tile": self.tile[n] if staging and staging.tiles else None,
            }
        order = [n for nest in (staging.nests if staging else ()) for n in self.tile_loops(nest)]
        return {
            "units": dict(zip(names, self.placement.units, strict=True)),
            "classes": classes,
            "loop_order": [outline.classes[n].name for n in dict.fromkeys(order)],
            "sharing": [
                {
                    "operand": buffer.input,
                    "name": buffer.name,
                    "level": self.sharing.get(buffer.input, 0),
                }
                for buffer in outline.buffers
                if buffer.input is not None
            ],
            "combine": None if self.combined is None else outline.classes[self.combined].name,
        }


def leaf_sizes(outline: Outline, tile: Shape, host: Shape) -> Shape:
    """How much of each class a leaf holds in one launch."""
    outer = (size // trips for size, trips in zip(tile, host, strict=True))
    return (*outer, *(model.extent for model in outline.classes[outline.outer :]))


def tile_sharing(sharing: Mapping[int | None, int], target: Target) -> Mapping[int | None, int]:
    """Shared inputs share their tiles too, where the same leaves share a scratchpad."""
    level = target.scratchpad_level
    reachable = level is not None and max(sharing.values(), default=0) <= target.reach(level)
    return sharing if reachable else {}


def schedule_of_plan(plan: Plan, name: str, taken: Collection[str]) -> Schedule:
    """`taken` holds the names of the program's computes."""
    writer = _Writer(plan, name)
    writer.pad()
    writer.split_reductions()
    order = [n for _, n in writer.dims]
    writer.distribute()
    writer.stage()
    if plan.combined is None:
        return writer.schedule
    second = _combining_plan(plan, order)
    return writer.schedule + schedule_of_plan(second, combiner_name(name, taken), taken)


class _Writer:
    """Emits steps, and follows what they do to the numbering of dimensions and loops."""

    def __init__(self, plan: Plan, name: str) -> None:
        self.plan, self.outline, self.schedule = plan, plan.outline, Schedule().select(name)
        self.dims: list[tuple[Hashable, int]] = [("whole", n) for n in range(self.outline.dims)]
        """Each dimension's role and class."""
        self.loops = list(range(self.outline.dims, self.outline.outer))
        """The class of each outer loop."""

    def pad(self) -> None:
        placement = self.plan.placement
        sizes = [a * b for a, b in zip(placement.spread, placement.tile, strict=True)]
        if sizes != [model.extent for model in self.outline.classes[: self.outline.outer]]:
            self.schedule = self.schedule.pad(sizes)

    def split_reductions(self) -> None:
        plan = self.plan
        for n in sorted(self.loops, key=lambda number: number == plan.combined):
            if (leaves := plan.placement.spread[n]) > 1:
                group = plan.placement.factors[-1][n] if n == plan.combined else 1
                self.schedule = self.schedule.split_reduction(self.loops.index(n), leaves, group)
                self.dims += [("split", n), *[(len(plan.placement.factors) - 1, n)] * (group > 1)]

    def distribute(self) -> None:
        plan, levels = self.plan, range(len(self.plan.placement.factors))
        self._expand()
        roles = ["host", *levels, "kernel"]
        # Within a level the classes keep their order, but the one to combine comes last.
        wanted = sorted(self.dims, key=lambda d: (roles.index(d[0]), d[1] == plan.combined, d[1]))
        self.schedule = swapped(self.schedule, self.dims, wanted)
        for _ in (dim for dim in wanted if dim[0] == "host"):
            self.schedule = self.schedule.peel_left()
        for position, n in enumerate(self.loops):
            if plan.host[n] > 1:
                self.schedule = self.schedule.peel_reduction(position, plan.host[n])
        for _, n in reversed([dim for dim in wanted if dim[0] == "kernel"]):
            self.schedule = self.schedule.peel_right()
            self.loops.insert(0, n)
        self._merge([sum(role == level for role, _ in wanted) for level in levels])
        for number, level in plan.sharing.items():
            assert number is not None
            self.schedule = self.schedule.share(number, level)

    def _expand(self) -> None:
        """Cut each dimension into its factors: the levels', the host's and the kernel's."""
        plan, cut = self.plan, list[tuple[Hashable, int]]()
        innermost = len(plan.placement.factors) - 1
        for role, n in self.dims:
            parts: list[tuple[Hashable, int]] = []
            if role in ("whole", "split"):
                parts += [(level, row[n]) for level, row in enumerate(plan.placement.factors)]
            if role == "whole":
                parts += [("host", plan.host[n]), ("kernel", plan.leaf[n])]
            elif role == "split" and n == plan.combined:
                parts.pop()
            # A dimension of 1 cannot go, but merges into a level without trace.
            parts = [part for part in parts if part[1] > 1] or [
                (innermost if role == innermost else 0, 1)
            ]
            for part, factor in parts[:-1]:
                self.schedule = self.schedule.expand_dim(len(cut), factor)
                cut.append((part, n))
            cut.append((parts[-1][0], n))
        self.dims = cut

    def _merge(self, counts: Sequence[int]) -> None:
        """Give each level one dimension, from the `counts` that it has."""
        if not any(counts):
            return
        units = self.plan.placement.units
        for level, count in enumerate(counts):
            if count > 1:
                self.schedule = self.schedule.merge_dims(level, level + count - 1)
            elif count == 0 and any(counts[level:]):
                self.schedule = self.schedule.expand_dim(level, 1)
            elif count == 0:
                self.schedule = self.schedule.expand_dim(level - 1, units[level - 1])

    def stage(self) -> None:
        plan, staging, align = self.plan, self.plan.staging, self.plan.target.align
        if staging is None:
            return
        shared = bool(tile_sharing(plan.sharing, plan.target))
        peeled = len(self.loops) - (self.outline.outer - self.outline.dims)
        for nest in reversed(staging.nests if staging.tiles else ()):
            loop = self._tile(nest, 0 if nest.first is None else nest.first + peeled)
            self.schedule = self.schedule.stage(loop, align, shared, staging.direct)
        if staging.elements:
            self.schedule = self.schedule.stage_elements(align)

    def _tile(self, nest: Nest, first: int) -> int | None:
        """Bring the loops over tiles to the front, and return the number of the last."""
        plan, looped = self.plan, self.plan.tile_loops(nest)
        if not looped and nest.first is not None:
            looped = [nest.classes[0]]  # Staging needs a loop to stand in, if only of one trip.
        loops: list[tuple[bool, int]] = []
        for n in self.loops if nest.first is None else nest.classes:
            if n in looped:
                loops.append((True, n))
            if n in looped and plan.tile[n] > 1:
                self.schedule = self.schedule.tile(first + len(loops) - 1, plan.tile[n])
            if n not in looped or plan.tile[n] > 1:
                loops.append((False, n))
        wanted = [(True, n) for n in looped] + [loop for loop in loops if not loop[0]]
        if wanted != loops:
            self.schedule = self.schedule.reorder([first + loops.index(loop) for loop in wanted])
        return first + len(looped) - 1 if looped else None


def _combining_plan(plan: Plan, order: Sequence[int]) -> Plan:
    """The second compute of a split reduction, placed so that the partials need not move.

    `order` holds the class of each dimension of the first compute, after its splits.
    """
    outline, placement, combined = plan.outline, plan.placement, plan.combined
    dims = list(order[:-1])
    output = next(buffer for buffer in outline.buffers if buffer.is_output)
    factors = [[row[n] for n in dims] for row in placement.factors]
    assert combined is not None
    group, factors[-1][-1] = placement.factors[-1][combined], 1
    spread = [prod(row[position] for row in factors) for position in range(len(dims))]
    tile = [plan.leaf[n] if n < outline.dims else 1 for n in dims]
    spans: list[Span] = []
    for span in output.spans:
        if span.paces and span.paces[0][0] < outline.dims:
            spans.append(span)
        elif (size := span.size(plan.leaf)) > 1:
            spans.append(Span(1, ((len(tile), 1),)))
            tile.append(size)
    tile.append(group)
    loops = len(tile) - len(dims)
    spread += [1] * loops
    total = Buffer("total", output.itemsize, tuple(spans), is_output=True)
    partials = Buffer("partials", output.itemsize, (Span(1, ((len(tile) - 1, 1),)), *spans), 0)
    classes = tuple(
        ClassModel("", a * b, outline.classes[combined].kind)
        for a, b in zip(spread, tile, strict=True)
    )
    tiles = tuple(Tile(buffer, buffer.spans) for buffer in (partials, total))
    staging = Staging((Nest(None, tuple(range(len(tile)))),), tiles, False, (), 0)
    second = Outline(classes, len(dims), len(tile), (partials, total), (staging,))
    rows = tuple((*row, *[1] * loops) for row in factors)
    placed = Placement(rows, tuple(spread), tuple(tile), 0)
    if plan.staging is None:
        return Plan(second, plan.target, placed, (1,) * len(tile), {})
    fitting = largest_tiles(staging, placed.tile, placed.units, {}, plan.target, False)
    return Plan(
        second, plan.target, placed, (1,) * len(tile), {}, None, staging, max(fitting, key=prod)
    )
