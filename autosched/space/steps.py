"""The one canonical schedule that carries out a plan. Its steps address classes by name."""

from collections.abc import Collection

from autosched.schedule.schedule import Schedule
from autosched.schedule.split_reduction import combiner_name
from autosched.space.plan import (
    Plan,
    combining_plan,
    level_part,
    part_name,
    split_classes,
    split_name,
    tile_sharing,
)
from autosched.space.summary import TiledNest


def schedule_of_plan(plan: Plan, name: str, taken: Collection[str]) -> Schedule:
    """`name` is that of the plan's compute, and `taken` holds those of all computes."""
    schedule = _pad(Schedule().select(name), plan)
    schedule = _stage(_distribute(schedule, plan), plan)
    for loop, factor in plan.unrolling.items():
        schedule = schedule.unroll(loop, factor)
    if plan.combined is None:
        return schedule
    return schedule + schedule_of_plan(combining_plan(plan), combiner_name(name, taken), taken)


def _pad(schedule: Schedule, plan: Plan) -> Schedule:
    placement = plan.placement
    padded = zip(plan.summary.classes, placement.spread, placement.tile, strict=False)
    sizes = {c.name: leaves * size for c, leaves, size in padded if leaves * size > c.extent}
    return schedule.pad(sizes) if sizes else schedule


def _distribute(schedule: Schedule, plan: Plan) -> Schedule:
    """Cut each class into its levels' parts, its host loop and its loop in the kernel."""
    summary, placement = plan.summary, plan.placement
    names = [model.name for model in summary.classes]
    for n in split_classes(plan):
        combine = placement.factors[-1][n] if n == plan.combined else 1
        schedule = schedule.split_reduction(
            names[n], placement.spread[n], combine, split_name(plan, n)
        )
    levels: list[list[str]] = [[] for _ in placement.factors]
    on_host: list[str] = []
    for n in [*range(summary.dims), *split_classes(plan)]:
        dim = names[n] if n < summary.dims else split_name(plan, n)
        parts = [
            (level_part(plan, n, level.name), row[n], group)
            for level, row, group in zip(
                plan.target.hierarchy, placement.factors, levels, strict=True
            )
        ]
        if n == plan.combined:
            parts.pop()
        elif n < summary.dims:
            parts.append((part_name(plan, dim, "host"), plan.host[n], on_host))
        parts = [(name, factor, group) for name, factor, group in parts if factor > 1]
        # What is left of the dimension goes to the kernel, or else is its innermost part.
        rest = parts.pop()[2] if parts and (n >= summary.dims or plan.leaf[n] == 1) else []
        for name, factor, group in parts:
            schedule = schedule.expand_dim(dim, factor, name)
            group.append(name)
        rest.append(dim)
    if plan.combined is not None:
        levels[-1].append(part_name(plan, names[plan.combined], "combine"))
    for dim in on_host:
        schedule = schedule.peel_left(dim)
    for n in range(summary.dims, summary.outer):
        if plan.host[n] > 1:
            schedule = schedule.peel_reduction(names[n], plan.host[n])
    for n in reversed(range(summary.dims)):
        if plan.leaf[n] > 1:
            schedule = schedule.peel_right(names[n])
    schedule = schedule.arrange(levels)
    for number, level in plan.sharing.items():
        assert number is not None
        schedule = schedule.share(number, level)
    return schedule


def _stage(schedule: Schedule, plan: Plan) -> Schedule:
    staging, align = plan.staging, plan.target.align
    if staging is None:
        return schedule
    shared = bool(tile_sharing(plan.sharing, plan.target))
    for nest in reversed(staging.nests if staging.tiles else ()):
        schedule, innermost = _tile(schedule, plan, nest)
        schedule = schedule.stage(innermost, align, shared, staging.direct)
    return schedule.stage_elements(align) if staging.elements else schedule


def _tile(schedule: Schedule, plan: Plan, nest: TiledNest) -> tuple[Schedule, str | None]:
    """Bring the loops over tiles to the front of a nest, and return the last one's name too."""
    loops, tiled = loops_of(plan, nest), plan.tile_loops(nest)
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


def loops_of(plan: Plan, nest: TiledNest) -> dict[int, str]:
    """Name the loop over each class of a nest. A dimension has one if a leaf holds a part of it."""
    if nest.loops is not None:
        return dict(zip(nest.classes, nest.loops, strict=True))
    summary = plan.summary
    looped = (n for n in nest.classes if n >= summary.dims or plan.leaf[n] > 1)
    return {n: summary.classes[n].name for n in looped}
