"""The exact search of all tasks of a program, side by side."""

import logging
from collections.abc import Callable, Mapping, Sequence

from joblib import cpu_count

from autosched.machines.family import Machine
from autosched.partition.tasks import Task
from autosched.runner.threads import map_on_workers
from autosched.runner.worker import Worker, WorkerError
from autosched.search.exact.effort import Effort, efforts_for
from autosched.search.exact.group_limits import limits_for, within_limits
from autosched.search.exact.program import optimum_of
from autosched.store.trial import Optimum

_FEWEST_FOR_WORKERS = 4
"""With fewer tasks, it is worth more that this process keeps what the search has built."""

_log = logging.getLogger("autosched")


def optima_of(
    tasks: Sequence[Task],
    weights: Mapping[str, float],
    machine: Machine,
    timeout: float | None,
) -> dict[str, Optimum]:
    """Search each task, with more effort for those of more weight.

    Nothing is timed, so many tasks use all cores.
    """
    has_several = any(task.space.has_several for task in tasks)
    efforts = efforts_for([weights[task.name] for task in tasks], has_several, timeout)
    spare = [effort.anew(1) for effort in efforts]
    optima = _of_each(tasks, _search, {n: (machine, x) for n, x in enumerate(efforts)}, "baseline")
    if limits := limits_for(tasks, optima, machine):
        arguments = {
            n: (optima[task.name], limits, machine, spare[n])
            for n, task in enumerate(tasks)
            if task.name in optima
        }
        optima |= _of_each(tasks, within_limits, arguments, "own best")
    return optima


def _of_each(
    tasks: Sequence[Task],
    search: Callable[..., Optimum],
    arguments: Mapping[int, Sequence[object]],
    kept: str,
) -> dict[str, Optimum]:
    """Call `search` with each task and its arguments. `kept` is what one has if that fails."""
    if len(tasks) < _FEWEST_FOR_WORKERS:
        return {tasks[n].name: search(tasks[n], *own) for n, own in arguments.items()}
    found: dict[int, Optimum] = {}

    def call(worker: Worker, number: int) -> None:
        try:
            found[number] = worker.call(_on_task, number, search, *arguments[number])
        except WorkerError as error:
            if not worker.is_closed:  # Ctrl-C closes it.
                _log.warning("task %s keeps its %s: %s", tasks[number].name, kept, error)

    workers = [Worker(tasks) for _ in range(min(cpu_count(), len(tasks)))]
    with map_on_workers(call, list(arguments), workers) as results:
        list(results)
    return {tasks[number].name: found[number] for number in sorted(found)}


def _on_task(
    tasks: Sequence[Task], number: int, search: Callable[..., Optimum], *arguments: object
) -> Optimum:
    return search(tasks[number], *arguments)


def _search(task: Task, machine: Machine, effort: Effort) -> Optimum:
    return optimum_of(task.space, machine, effort)
