"""Whole schedules that are finalists under the device objective, beside the trials' winners."""

from collections.abc import Iterator, Mapping, Sequence

from autosched.cost.estimate import events_of
from autosched.machines.family import Machine
from autosched.objectives.base import Objective
from autosched.partition.partition import Partition
from autosched.partition.tasks import Assembly, Task
from autosched.runner.pool import WHOLE
from autosched.search.exact.branch_and_bound import FEW
from autosched.search.shared_code import with_fewer_reloads
from autosched.space.tree import decisions_of
from autosched.store.trial import Optimum, Parameters, Trial, ranked

_HOPELESS = 10
"""An assembly whose tasks cost this many times as much as another's is not worth rewriting."""


def assemblies(
    partition: Partition,
    optima: Mapping[str, Optimum],
    trials: Sequence[Trial],
    objective: Objective,
) -> Iterator[Assembly]:
    """Tasks share a binary and its launch arguments, so their winners need not win together."""
    machine, order = objective.machine, ranked(trials, objective.measures)
    offered = [*_by_side(partition, optima, machine), *_by_groups(partition.tasks, optima)]
    yield from offered
    best = {task.name: _best_points(task, order) for task in partition.searched}
    if partition.tasks and all(best[task.name] for task in partition.tasks):
        winners = [(task, best[task.name][0]) for task in partition.tasks]
        offered += [winners] if winners not in offered else []

    def others(task: Task) -> list[Parameters]:
        exact = optima[task.name].points if task.name in optima else ()
        return [*best[task.name], *exact, *task.space.first_points()]

    if len(trials) > len(partition.tasks):  # Else only the baseline was asked for.
        yield from with_fewer_reloads(offered, others, partition.function, machine)


def _best_points(task: Task, order: Sequence[Trial]) -> list[Parameters]:
    """A stored trial may no longer be a point of the space."""
    own = [trial for trial in order if trial.task == task.name][:FEW]
    points = (trial.candidate.parameters for trial in own)
    return [point for point in points if decisions_of(task.space.tree, point) is not None]


def _by_side(
    partition: Partition, optima: Mapping[str, Optimum], machine: Machine
) -> Iterator[Assembly]:
    """Yield the uncut program's optimum, and the points that put all tasks on one side."""
    if partition.whole and WHOLE in optima:
        yield [(partition.whole, optima[WHOLE].points[0])]
    tasks = partition.tasks
    if not tasks or "host" not in tasks[0].space.space.allow:
        return
    if partition.whole:
        yield [(partition.whole, _best_on_host(partition.whole, optima.get(WHOLE), machine))]
    offered = [[(task, _best_on_host(task, optima.get(task.name), machine)) for task in tasks]]
    if all(task.name != WHOLE and task.name in optima for task in tasks):
        offered.append([(task, optima[task.name].on_device) for task in tasks])
        offered.append(
            [(task, _best_beside_others(task, optima[task.name], machine)) for task in tasks]
        )
    prices = [
        sum(_price(task, x, machine) * len(task.instances) for task, x in points)
        for points in offered
    ]
    yield from (x for x, own in zip(offered, prices, strict=True) if own <= _HOPELESS * min(prices))


def _by_groups(tasks: Sequence[Task], optima: Mapping[str, Optimum]) -> Iterator[Assembly]:
    """Yield the points with which all tasks keep to one number of groups."""
    if all(task.name != WHOLE and task.name in optima for task in tasks):
        own = [(task, optima[task.name]) for task in tasks]
        for limit in sorted({limit for _, optimum in own for limit in optimum.within}):
            yield [(task, x.within.get(limit, x.points[0])) for task, x in own]


def _price(task: Task, point: Parameters, machine: Machine, has_others: bool = False) -> float:
    return machine.price(events_of(task.space.plans(point), machine, has_others))


def _best_on_host(task: Task, optimum: Optimum | None, machine: Machine) -> Parameters:
    """The exact search has priced all such points, and planning them again takes time."""
    known = [x for x in optimum.points if not task.space.parts(x)][:1] if optimum else []
    return min(known or task.space.points_on_host(), key=lambda point: _price(task, point, machine))


def _best_beside_others(task: Task, optimum: Optimum, machine: Machine) -> Parameters:
    """Beside other tasks, even a task's only launch must be dispatched."""
    points = (*optimum.points, _best_on_host(task, optimum, machine))
    return min(points, key=lambda point: _price(task, point, machine, has_others=True))
