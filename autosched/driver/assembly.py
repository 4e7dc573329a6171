"""Whole schedules that are finalists under the device objective, beside the trials' winners."""

from collections.abc import Iterator, Mapping

from autosched.cost.estimate import candidate_cost
from autosched.machines.family import Machine
from autosched.machines.upmem.cost.prices import breakdown_of, transfer_time
from autosched.partition.partition import Partition
from autosched.partition.tasks import Task
from autosched.runner.pool import WHOLE
from autosched.store.trial import Optimum, Parameters
from autosched.targets.events import launch_argument

Assembly = list[tuple[Task, Parameters]]
"""A point of each task, or one point of the uncut program."""

_HOPELESS = 10
"""An assembly whose tasks take this many times as long as another's is not worth rewriting."""


def assemblies(
    partition: Partition, optima: Mapping[str, Optimum], model: Machine
) -> Iterator[Assembly]:
    """Tasks share a binary and its launch arguments, so their winners need not win together."""
    if partition.whole and WHOLE in optima:
        yield [(partition.whole, optima[WHOLE].points[0])]
    tasks = partition.tasks
    if not tasks or "host" not in tasks[0].space.space.allow:
        return
    offered = [[(task, task.space.on_host()) for task in tasks]]
    if all(task.name != WHOLE and task.name in optima for task in tasks):
        offered.append([(task, optima[task.name].on_device) for task in tasks])
        offered.append([(task, _best_in_company(task, optima[task.name], model)) for task in tasks])
    times = [
        sum(_seconds(task, x, model) * len(task.instances) for task, x in points)
        for points in offered
    ]
    yield from (x for x, time in zip(offered, times, strict=True) if time <= _HOPELESS * min(times))


def _seconds(task: Task, point: Parameters, model: Machine) -> float:
    profile = candidate_cost(task.space.plans(point), model.operand_bits).profile()
    return sum(breakdown_of(profile, model.values))


def _best_in_company(task: Task, optimum: Optimum, model: Machine) -> Parameters:
    """Beside other tasks, even a task's only launch takes an argument."""

    def seconds(point: Parameters) -> float:
        cost = candidate_cost(task.space.plans(point), model.operand_bits)
        total = sum(breakdown_of(cost.profile(), model.values))
        if len(cost.kernels) != 1:
            return total
        ((times, units, _, _),) = cost.kernels
        return total + transfer_time(
            launch_argument(times, units, units, model.target), model.values
        )

    return min((*optimum.points, task.space.on_host()), key=seconds)
