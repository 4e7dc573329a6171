"""Verifying several schedules and timing them in turns, whatever the objective."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from autosched.computer import free_memory, one_blas_thread
from autosched.lowering.lower import lower
from autosched.objectives.timing import Run, side_by_side, timed
from autosched.objectives.wall import CheckedProgram
from autosched.reference.comparison import InputSet
from autosched.reference.suite import Suite
from autosched.runner.evaluator import Evaluator
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.trial import Measurement

_EXTRA_SECONDS = 300
"""The time for making the further input sets, and checking on them."""


def remeasure(
    pool: WorkerPool, worker: Worker, task: str, schedules: Sequence[Schedule]
) -> list[Measurement]:
    """Return fresh wall times of the schedules. For a whole einsum, plain numpy's follows."""
    count = len(schedules) + 1 if task == WHOLE and pool.plain else len(schedules)
    timeout = pool.evaluators[task].timeout
    limit = timeout and 3 * count * timeout + _EXTRA_SECONDS
    try:
        return worker.call(_time_in_turns, task, schedules, timeout=limit)
    except WorkerError as error:
        return [Measurement(error.state, problem=str(error))] * count


def _time_in_turns(pool: WorkerPool, task: str, schedules: Sequence[Schedule]) -> list[Measurement]:
    evaluator = pool.evaluators[task]
    inputs = evaluator.oracle.inputs
    found: list[Measurement] = []
    finalists: dict[int, _Finalist] = {}
    with one_blas_thread():
        for number, schedule in enumerate(schedules):
            try:
                finalists[number] = _verified(evaluator, schedule)
                found.append(finalists[number].measurement)
            except Exception as error:
                found.append(evaluator.failure(error))
        if task == WHOLE and finalists:
            _check_further(evaluator, finalists, found)
        runs = {number: finalist.run for number, finalist in finalists.items()}
        first_times = [finalist.first_s for finalist in finalists.values()]
        if task == WHOLE and pool.plain:
            runs[len(found)] = plain = partial(timed, partial(pool.plain, inputs))
            first_times.append(plain())
            found.append(Measurement("complete"))
        intervals = side_by_side(list(runs.values()), first_times, len(finalists))
    for number, (median, low, high) in zip(runs, intervals, strict=True):
        found[number] = replace(found[number], wall_s=median, interval_s=(low, high))
    return found


class _Finalist(NamedTuple):
    run: Run
    check: Callable[[InputSet, float], object]
    """Verifies it on other inputs, before a deadline."""
    first_s: float
    measurement: Measurement


def _verified(evaluator: Evaluator, schedule: Schedule) -> _Finalist:
    """Run a schedule once, on the inputs that the trials had."""
    function, oracle = apply_schedule(evaluator.function, schedule), evaluator.oracle
    lower(function)
    program = CheckedProgram(function, oracle, evaluator.deadline(), evaluator.memory)
    measurement = Measurement(
        "complete", setup_s=program.setup_time(), bytes_moved=program.executable.bytes_moved
    )
    if 2 * program.executable.buffer_bytes > free_memory():  # It cannot keep its buffers.
        anew = partial(CheckedProgram, function)
        return _Finalist(lambda: anew(oracle).run(), anew, program.first_s, measurement)
    return _Finalist(program.run, program.check, program.first_s, measurement)


def _check_further(
    evaluator: Evaluator, finalists: dict[int, _Finalist], found: list[Measurement]
) -> None:
    """Verify the finalists on all further input sets, and take out those that fail."""
    suite = Suite(evaluator.oracle)
    for inputs in suite.further():
        for number, finalist in list(finalists.items()):
            try:
                finalist.check(inputs, evaluator.deadline())
            except Exception as error:
                found[number] = evaluator.failure(error)
                del finalists[number]
    weak_checks = tuple(suite.weaknesses())
    for number in finalists:
        found[number] = replace(found[number], weak_checks=weak_checks)
