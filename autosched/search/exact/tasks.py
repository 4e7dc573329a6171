"""The exact search of all tasks of a program, side by side."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from queue import SimpleQueue

from joblib import Parallel, cpu_count, delayed

from autosched.machines.family import Machine
from autosched.partition.tasks import Task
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
    model: Machine,
    timeout: float | None,
) -> dict[str, Optimum]:
    """Search each task, with more effort for those of more weight.

    Nothing is timed, so many tasks use all cores.
    """
    has_several = any(task.space.has_several for task in tasks)
    efforts = efforts_for([weights[task.name] for task in tasks], has_several, timeout)
    jobs = min(cpu_count(), len(tasks)) if len(tasks) >= _FEWEST_FOR_WORKERS else 0
    idle = SimpleQueue[Worker]()

    def search(number: int) -> Optimum | None:
        if not jobs:
            return _search(tasks, number, model, efforts[number])
        worker = idle.get()
        try:
            return worker.call(_search, number, model, efforts[number])
        except WorkerError as error:
            _log.warning("task %s keeps its baseline: %s", tasks[number].name, error)
            return None
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        for _ in range(jobs):
            (worker := stack.enter_context(Worker(tasks))).start()
            idle.put(worker)
        found = Parallel(max(jobs, 1), backend="threading")(map(delayed(search), range(len(tasks))))
    return {task.name: optimum for task, optimum in zip(tasks, found, strict=True) if optimum}


def _search(tasks: Sequence[Task], number: int, model: Machine, effort: Effort) -> Optimum:
    return optimum_of(tasks[number].space, model, effort)
