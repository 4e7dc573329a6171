"""The decisions for one compute, as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

from autosched.domains.classes import fresh_name
from autosched.ir.dtypes import Shape
from autosched.machines.upmem.layout.code import statement_of
from autosched.machines.upmem.space.nests import tile_order
from autosched.machines.upmem.space.tiles import tile_grid
from autosched.schedule.split_reduction import element_loop
from autosched.space.placements import Placement
from autosched.space.summary import (
    Buffer,
    ClassModel,
    KernelSummary,
    Span,
    StagedTile,
    Staging,
    TiledNest,
)
from autosched.store.description import ComputeDescription, InputSharing
from autosched.targets.target import Target


@dataclass(frozen=True, eq=False)
class Plan:
    summary: KernelSummary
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
    room: int = 0
    """What the stacks and the runtime leave of a scratchpad."""
    unrolling: Mapping[str, int] = field(default_factory=dict[str, int])
    """The unroll factor of loops of the kernel, by their names."""

    @cached_property
    def leaf(self) -> Shape:
        return leaf_sizes(self.summary, self.placement.tile, self.host)

    def tile_loops(self, nest: TiledNest) -> list[int]:
        """The classes of a nest that have several tiles, outermost first."""
        looped = [n for n in nest.classes if self.tile[n] < self.leaf[n]]
        return tile_order(looped, self.innermost)

    def describe(self) -> dict[str, Any]:
        """Describe the plan as `schedule.json` does."""
        names = [level.name for level in self.target.hierarchy]
        summary, staging, classes = self.summary, self.staging, dict[str, Any]()
        for n, model in enumerate(summary.classes):
            outer = n < summary.outer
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
        inputs = [buffer for buffer in summary.buffers if buffer.input is not None]
        return ComputeDescription(
            units=dict(zip(names, self.placement.units, strict=True)),
            classes=classes,
            loop_order=[summary.classes[n].name for n in dict.fromkeys(order)],
            sharing=[
                InputSharing(operand=b.input, name=b.name, level=self.sharing.get(b.input, 0))
                for b in inputs
            ],
            unroll=dict(self.unrolling),
            combine=None if self.combined is None else summary.classes[self.combined].name,
        ).model_dump(exclude_unset=True)


def leaf_sizes(summary: KernelSummary, tile: Shape, host: Shape) -> Shape:
    """How much of each class a leaf holds in one launch."""
    outer = (size // trips for size, trips in zip(tile, host, strict=True))
    return (*outer, *(model.extent for model in summary.classes[summary.outer :]))


def tile_sharing(sharing: Mapping[int | None, int], target: Target) -> Mapping[int | None, int]:
    """Shared inputs share their tiles too, where the same leaves share a scratchpad."""
    level = target.scratchpad_level
    reachable = level is not None and max(sharing.values(), default=0) <= target.reach(level)
    return sharing if reachable else {}


def split_classes(plan: Plan) -> list[int]:
    """Return the reductions that are spread over several leaves. The combined one comes last."""
    summary = plan.summary
    split = [n for n in range(summary.dims, summary.outer) if plan.placement.spread[n] > 1]
    return sorted(split, key=lambda number: number == plan.combined)


def split_name(plan: Plan, number: int) -> str:
    """Name the dimension that splitting a reduction adds, after the innermost level it spans."""
    levels = list(zip(plan.target.hierarchy, plan.placement.factors, strict=True))
    if number == plan.combined:
        levels.pop()  # The partials that are combined have a dimension of their own.
    spanned = [level.name for level, factors in levels if factors[number] > 1]
    return level_part(plan, number, spanned[-1] if spanned else "split")


def part_name(plan: Plan, whole: str, role: str) -> str:
    """Name a part that is cut from a class, such as `k.tile`, apart from the other classes."""
    return fresh_name(f"{whole}.{role}", [model.name for model in plan.summary.classes])


def level_part(plan: Plan, number: int, level: str) -> str:
    """Name the part of a class that a level spreads. A level may itself be called `tile`."""
    role = fresh_name(level, ("tile", "host", "combine"))
    return part_name(plan, plan.summary.classes[number].name, role)


def combining_plan(plan: Plan) -> Plan:
    """Plan the second compute of a split reduction, so that the partials need not move."""
    summary, placement, combined = plan.summary, plan.placement, plan.combined
    assert combined is not None
    dims = [*range(summary.dims), *split_classes(plan)]
    names = [summary.classes[n].name if n < summary.dims else split_name(plan, n) for n in dims]
    factors = [[row[n] for n in dims] for row in placement.factors]
    group, factors[-1][-1] = placement.factors[-1][combined], 1
    spread = [prod(row[position] for row in factors) for position in range(len(dims))]
    tile = [plan.leaf[n] if n < summary.dims else 1 for n in dims]
    output = next(buffer for buffer in summary.buffers if buffer.is_output)
    spans: list[Span] = []
    for span in output.spans:
        if span.strides and span.strides[0][0] < summary.dims:
            spans.append(span)
        elif (size := span.size(plan.leaf)) > 1:
            spans.append(Span(1, ((len(tile), 1),)))
            names.append(element_loop(len(tile) - len(dims)))
            tile.append(size)
    names.append(part_name(plan, summary.classes[combined].name, "combine"))
    tile.append(group)
    loops = len(tile) - len(dims)
    spread += [1] * loops
    assert output.reduction is not None
    total = Buffer("total", output.itemsize, tuple(spans), is_output=True)
    partials = Buffer("partials", output.itemsize, (Span(1, ((len(tile) - 1, 1),)), *spans), 0)
    classes = tuple(
        ClassModel(name, leaves * size, summary.classes[combined].kind)
        for name, leaves, size in zip(names, spread, tile, strict=True)
    )
    tiles = tuple(
        StagedTile(
            b, b.spans, tuple(span._replace(base=0) for span in b.spans), is_saved=b is total
        )
        for b in (partials, total)
    )
    everywhere = frozenset(range(len(tile)))
    body = [
        statement_of({"access_cycles": 1}, frozenset(total.classes), total),
        statement_of({"access_cycles": 1}, frozenset(partials.classes), partials),
        output.reduction.combining._replace(loops=everywhere),
        statement_of({"access_cycles": 1}, frozenset(total.classes), total, writes=True),
    ]
    staging = Staging((TiledNest(None, tuple(range(len(tile)))),), tiles, body)
    second = KernelSummary(classes, len(dims), len(tile), (partials, total), (staging,), body)
    rows = tuple((*row, *[1] * loops) for row in factors)
    placed = Placement(rows, tuple(spread), tuple(tile), 0)
    unstaged = Plan(second, plan.target, placed, (1,) * len(tile), {})
    if plan.staging is None:
        return unstaged
    grid = tile_grid(staging, placed.tile, placed.units, {}, plan.room, plan.target)
    return replace(unstaged, staging=staging, tile=(*max(grid.largest().tolist(), key=prod),))
