"""A plan with its staged tiles and unroll factors, and the steps that carry those out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import prod
from typing import Any

from autosched.ir.dtypes import Shape
from autosched.machines.upmem.space.nests import tile_order
from autosched.machines.upmem.space.summary import StagedSummary, StagedTile, Staging, TiledNest
from autosched.machines.upmem.space.tiles import tile_grid, tiled_classes
from autosched.schedule.schedule import Schedule
from autosched.space.plan import Plan, part_name
from autosched.store.description import ComputeDescription
from autosched.targets.statements import Statement, statement_of
from autosched.targets.target import Target


@dataclass(frozen=True, eq=False, kw_only=True)
class TiledPlan(Plan):
    summary: StagedSummary
    staging: Staging | None = None
    tile: Shape = ()
    innermost: int | None = None
    """The class whose tile loop runs fastest."""
    unrolling: Mapping[str, int] = field(default_factory=dict[str, int])
    """The unroll factor of loops of the kernel, by their names."""

    @staticmethod
    def of(plan: Plan, **more: Any) -> "TiledPlan":
        return TiledPlan(**{x.name: getattr(plan, x.name) for x in fields(plan)} | more)

    def tile_loops(self, nest: TiledNest) -> list[int]:
        """The classes of a nest that have several tiles, outermost first."""
        looped = [n for n in nest.classes if self.tile[n] < self.leaf[n]]
        return tile_order(looped, self.innermost)

    def describe(self) -> ComputeDescription:
        found, staging = super().describe(), self.staging
        names = list(found.classes)
        for n in tiled_classes(staging) if staging and staging.tiles else ():
            found.classes[names[n]].tile = self.tile[n]
        order = [n for nest in (staging.nests if staging else ()) for n in self.tile_loops(nest)]
        found.loop_order = [names[n] for n in dict.fromkeys(order)]
        return found

    def _described_kernel(self) -> dict[str, Any]:
        return {"unroll": self.unrolling}


def tile_sharing(sharing: Mapping[int | None, int], target: Target) -> Mapping[int | None, int]:
    """Shared inputs share their tiles too, where the same leaves share a scratchpad."""
    level = target.scratchpad_level
    reachable = level is not None and max(sharing.values(), default=0) <= target.reach(level)
    return sharing if reachable else {}


def tiled_combining(plan: Plan, combining: Statement, room: int | None) -> TiledPlan:
    """Give the second compute of a split reduction its kernel, and the largest tile that fits."""
    (partials, total), placement = plan.summary.buffers, plan.placement
    tiles = tuple(
        StagedTile(
            b, b.spans, tuple(span._replace(base=0) for span in b.spans), is_saved=b is total
        )
        for b in (partials, total)
    )
    classes = range(len(plan.leaf))
    body = [
        statement_of({"access_cycles": 1}, frozenset(total.classes), total),
        statement_of({"access_cycles": 1}, frozenset(partials.classes), partials),
        combining._replace(loops=frozenset(classes)),
        statement_of({"access_cycles": 1}, frozenset(total.classes), total, writes=True),
    ]
    staging = Staging((TiledNest(None, tuple(classes)),), tiles, body)
    summary = StagedSummary(
        **vars(plan.summary),
        stagings=(staging,),
        body=body,
        masking={},
        ops=(combining.size, *combining.costs.items(), total.itemsize),
    )
    if room is None:
        return TiledPlan.of(plan, summary=summary)
    grid = tile_grid(staging, placement.tile, placement.units, {}, room, plan.target)
    tile = tuple(max(grid.largest().tolist(), key=prod))
    return TiledPlan.of(plan, summary=summary, staging=staging, tile=tile)


def kernel_steps(schedule: Schedule, plan: TiledPlan) -> Schedule:
    schedule = _stage(schedule, plan)
    for loop, factor in plan.unrolling.items():
        schedule = schedule.unroll(loop, factor)
    return schedule


def _stage(schedule: Schedule, plan: TiledPlan) -> Schedule:
    staging, align = plan.staging, plan.target.align
    if staging is None:
        return schedule
    shared = bool(tile_sharing(plan.sharing, plan.target))
    for nest in reversed(staging.nests if staging.tiles else ()):
        schedule, innermost = _tile(schedule, plan, nest)
        schedule = schedule.stage(innermost, align, shared, staging.direct)
    return schedule.stage_elements(align) if staging.elements else schedule


def _tile(schedule: Schedule, plan: TiledPlan, nest: TiledNest) -> tuple[Schedule, str | None]:
    """Bring the loops over tiles to the front of a nest, and return the last one's name too."""
    loops, tiled = _loops_of(plan, nest), plan.tile_loops(nest)
    if not tiled and nest.loops is not None:
        tiled = [nest.classes[0]]  # Staging needs a loop to stand in, if only of one trip.
    outer, has_several = list[str](), len(loops) > 1
    for n in tiled:
        if plan.tile[n] > 1:
            outer.append(part_name(plan, loops[n], "tile"))
            is_default = outer[-1] == f"{loops[n]}.tile"
            schedule = schedule.tile(loops[n], plan.tile[n], None if is_default else outer[-1])
        else:
            outer.append(loops.pop(n))
    if tiled and has_several:
        schedule = schedule.reorder([*outer, *loops.values()])
    return schedule, outer[-1] if outer else None


def _loops_of(plan: TiledPlan, nest: TiledNest) -> dict[int, str]:
    """Name the loop over each class of a nest. A dimension has one if a leaf holds a part of it."""
    if nest.loops is not None:
        return dict(zip(nest.classes, nest.loops, strict=True))
    summary = plan.summary
    looped = (n for n in nest.classes if n >= summary.dims or plan.leaf[n] > 1)
    return {n: summary.classes[n].name for n in looped}
