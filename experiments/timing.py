"""Timing several things side by side."""

from collections.abc import Callable, Mapping
from statistics import median
from typing import TypeVar

from harness import lowered

from autosched.backend.executable import Executable
from autosched.computer import one_blas_thread
from autosched.config.workload import Workload
from autosched.objectives.timing import timed
from autosched.schedule.schedule import Schedule

ROUNDS = 25

T = TypeVar("T")


def side_by_side(actions: Mapping[T, Callable[[], object]], rounds: int = ROUNDS) -> dict[T, float]:
    """The median time of each action. They take turns, and each warms up before it is timed."""
    times: dict[T, list[float]] = {name: [] for name in actions}
    with one_blas_thread():
        for _ in range(rounds):
            for name, action in actions.items():
                action()
                times[name].append(timed(action))
    return {name: median(values) for name, values in times.items()}


def compiled(workload: Workload, schedule: Schedule) -> Executable:
    return Executable(lowered(workload.function, schedule))
