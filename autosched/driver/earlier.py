"""What the runs under `search.start_from` have to teach a new one."""

import logging
from collections import defaultdict
from pathlib import Path

from autosched.config.config import Config
from autosched.driver.record import Record
from autosched.errors import InputError
from autosched.objectives.base import Objective
from autosched.partition.partition import Partition, partition
from autosched.partition.tasks import Task
from autosched.search.estimator import Estimator, WarmStartObservation
from autosched.search.task_search import Experience
from autosched.space.tree import decisions_of, nearest
from autosched.store.folder import JOURNAL
from autosched.store.stored_run import StoredRun, read_run
from autosched.store.trial import Parameters, Trial, ranked

_CARRIED = 2
"""How many of an earlier task's fastest trials are tried first."""

_log = logging.getLogger("autosched")


def experience_of(
    config: Config, ours: Partition, objective: Objective, out: Path
) -> dict[str, Experience]:
    """Return what each task inherits, by its name. Raises InputError for a folder of no use."""
    found = defaultdict[str, Experience](lambda: Experience([], []))
    for number, name in enumerate(config.search.start_from):
        folder = config.folder / Path(name).expanduser()
        if not folder.exists() and any((x / JOURNAL).exists() for x in (out, config.folder)):
            _log.warning("%s is gone, so the run resumes without starting from it", folder)
            continue
        try:
            _inherit(found, read_run(folder), ours, objective)
        except InputError as error:
            raise config.document.error(str(error), "search", "start_from", number) from None
    return found


def _inherit(
    found: dict[str, Experience], run: StoredRun, ours: Partition, objective: Objective
) -> None:
    """Tasks correspond by their names, and decisions by theirs."""
    is_taught = run.summary.objective == objective.name and not objective.is_exact
    theirs = {task.name: task for task in _tasks_of(run, objective)} if is_taught else {}
    carried = 0
    for task in ours.tasks:
        trials = ranked((x for x in run.trials if x.task == task.name), run.measures)
        winner = run.summary.best and run.summary.best.trial
        trials.sort(key=lambda trial: trial.number != winner)
        baseline = task.space.baseline()
        points = [x.candidate.parameters for x in trials]
        for point in [x for x in points if _share_a_decision(x, baseline)][:_CARRIED]:
            found[task.name].points.append(nearest(task.space.tree, baseline | point))
            carried += 1
        if task.name in theirs:
            found[task.name].observations.extend(
                _observations(theirs[task.name], trials, objective)
            )
    if not carried:
        raise InputError(
            f"{run.folder}: it has no measured trial whose ops and classes are named as this "
            "program's are, so nothing can be carried over"
        )


def _share_a_decision(point: Parameters, other: Parameters) -> bool:
    return any(name.endswith((".leaves", ".tile", "on_host")) for name in point.keys() & other)


def _tasks_of(run: StoredRun, objective: Objective) -> list[Task]:
    record = Record.of(run.folder)
    config = record.with_own_inputs(record.config)
    function = record.workload(config).function
    return partition(function, 0, config.space, objective).tasks


def _observations(
    task: Task, trials: list[Trial], objective: Objective
) -> list[WarmStartObservation]:
    """Each measurement is held against the estimate in its own run's space."""
    estimator = Estimator(task.space, objective)
    return [
        WarmStartObservation(estimator.estimate(trial.candidate.parameters), times)
        for trial in trials
        if decisions_of(task.space.tree, trial.candidate.parameters) is not None
        and (times := trial.measurement.values(objective.measures))
    ]
