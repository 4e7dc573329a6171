"""The one canonical schedule that carries out a plan. Its steps address classes by name."""

from collections.abc import Collection

from autosched.schedule.schedule import Schedule
from autosched.schedule.split_reduction import combiner_name
from autosched.space.kernel_space import KernelSpace
from autosched.space.plan import Plan, level_part, part_name, split_name


def schedule_of_plan(
    plan: Plan, kernel: KernelSpace, name: str, taken: Collection[str]
) -> Schedule:
    """`name` is that of the plan's compute, and `taken` holds those of all computes."""
    schedule = kernel.steps(_distribute(_pad(Schedule().select(name), plan), plan), plan)
    if plan.combining is None:
        return schedule
    return schedule + schedule_of_plan(plan.combining, kernel, combiner_name(name, taken), taken)


def _pad(schedule: Schedule, plan: Plan) -> Schedule:
    placement = plan.placement
    padded = zip(plan.summary.classes, placement.spread, placement.tile, strict=False)
    sizes = {c.name: leaves * size for c, leaves, size in padded if leaves * size > c.extent}
    return schedule.pad(sizes) if sizes else schedule


def _distribute(schedule: Schedule, plan: Plan) -> Schedule:
    """Cut each class into its levels' parts, its host loop and its loop in the kernel."""
    summary, placement = plan.summary, plan.placement
    names = [model.name for model in summary.classes]
    for n in plan.split:
        combine = placement.factors[-1][n] if n == plan.combined else 1
        is_locked = summary.is_locked and n == plan.combined
        schedule = schedule.split_reduction(
            names[n],
            placement.spread[n],
            combine,
            split_name(plan, n),
            is_locked,
            summary.is_joined,
        )
    levels: list[list[str]] = [[] for _ in placement.factors]
    on_host: list[str] = []
    dims = range(summary.dims)
    # Partial sums are joined plane by plane, so the units of each plane are neighbours.
    for n in [*plan.split, *dims] if summary.is_joined else [*dims, *plan.split]:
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
