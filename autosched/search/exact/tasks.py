"""The exact search of all tasks of a program, side by side."""

import logging
from collections.abc import Mapping, Sequence

from joblib import cpu_count

from autosched.machines.family import Machine
from autosched.partition.tasks import Task
from autosched.runner.threads import map_on_workers
from autosched.runner.worker import Worker, WorkerError
from autosched.search.exact.effort import Effort, efforts_for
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
    if len(tasks) < _FEWEST_FOR_WORKERS:
        return {task.name: _search(tasks, n, machine, efforts[n]) for n, task in enumerate(tasks)}
    found: dict[int, Optimum] = {}

    def search(worker: Worker, number: int) -> None:
        try:
            found[number] = worker.call(_search, number, machine, efforts[number])
        except WorkerError as error:
            if not worker.is_closed:  # Ctrl-C closes it.
                _log.warning("task %s keeps its baseline: %s", tasks[number].name, error)

    workers = [Worker(tasks) for _ in range(min(cpu_count(), len(tasks)))]
    with map_on_workers(search, range(len(tasks)), workers) as results:
        list(results)
    return {tasks[number].name: found[number] for number in sorted(found)}


def _search(tasks: Sequence[Task], number: int, machine: Machine, effort: Effort) -> Optimum:
    return optimum_of(tasks[number].space, machine, effort)
