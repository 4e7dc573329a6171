"""Searches for energy in which all computes keep to one number of groups.

The groups that one compute uses draw power during all the others. So a compute's own best may be
too wide for the call, or may leave groups idle that are paid for anyway.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from autosched.cost.estimate import estimated_price, events_of
from autosched.machines.family import Machine
from autosched.partition.tasks import Task
from autosched.runner.pool import WHOLE
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.space.program_space import EmptySpace
from autosched.space.tree import nearest
from autosched.store.trial import Optimum, Parameters
from autosched.targets.events import Launch

_QUANTILES = 0.1, 0.5, 0.9
"""The limits are the groups within which these shares of the kernels' time are spent."""


def limits_for(tasks: Sequence[Task], optima: Mapping[str, Optimum], machine: Machine) -> list[int]:
    """Return a few numbers of groups to try, or none if there is nothing to agree on."""
    if not machine.prices_energy or machine.target.memory_level != 1:
        return []
    if any(task.name == WHOLE and optima[WHOLE].is_proved for task in tasks if task.name in optima):
        return []
    seconds = defaultdict[int, float](float)
    for task in (task for task in tasks if task.name in optima):
        for event in events_of(task.space.plans(optima[task.name].points[0]), machine):
            if isinstance(event, Launch):
                seconds[event.spread.groups] += len(task.instances) * machine.total([event]).seconds
    if (widths := sorted(seconds)) in ([], [machine.target.counts[0]]):
        return []
    sums = list(accumulate(seconds[width] for width in widths))
    pairs = list(zip(widths, sums, strict=True))
    return sorted({next(int(n) for n, x in pairs if x >= q * sums[-1]) for q in _QUANTILES})


def within_limits(
    task: Task, optimum: Optimum, limits: Sequence[int], machine: Machine, effort: Effort
) -> Optimum:
    """Return the optimum with, for each limit, the best point in a call that powers so many."""
    found = {
        limit: point
        for limit in limits
        if (point := _best_within(task, optimum, limit, machine, effort.anew(1 / len(limits))))
    }

    def price(point: Parameters) -> float:
        return estimated_price(task.space.plans(point), machine)

    best = min((optimum.points[0], *found.values()), key=price)
    return replace(optimum, points=[best, *(x for x in optimum.points if x != best)], within=found)


def _best_within(
    task: Task, optimum: Optimum, limit: int, machine: Machine, effort: Effort
) -> Parameters | None:
    events = events_of(task.space.plans(optimum.points[0]), machine)
    widths = {event.spread.groups for event in events if isinstance(event, Launch)}
    # Without a proof, the same effort goes further in the smaller space.
    if task.space.stays or (optimum.is_proved and widths == {limit}):
        return None
    level, units = machine.target.hierarchy[0].name, task.space.space.units
    if not (counts := tuple(n for n in units.get(level, range(1, limit + 1)) if n <= limit)):
        return None
    machine = replace(machine, powered_groups=limit)
    try:
        space = task.space.with_units(machine, units | {level: counts})
    except EmptySpace:
        return None
    return nearest(task.space.tree, optimum_of(space, machine, effort).points[0])
