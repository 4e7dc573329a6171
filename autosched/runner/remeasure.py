"""Verifying several schedules and timing them in turns, whatever the objective."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from autosched.computer import free_memory, one_blas_thread
from autosched.lowering.lower import lower
from autosched.objectives.timing import Run, side_by_side, timed
from autosched.objectives.wall import CheckedProgram
from autosched.runner.evaluator import Evaluator
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.trial import Measurement

_EXTRA_SECONDS = 60


def remeasure(
    pool: WorkerPool, worker: Worker, task: str, schedules: Sequence[Schedule]
) -> list[Measurement]:
    """Return fresh wall times of the schedules. For the whole program, plain numpy's follows."""
    count = len(schedules) + 1 if task == WHOLE else len(schedules)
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
    runs: dict[int, Run] = {}
    first_times: list[float] = []
    with one_blas_thread():
        for number, schedule in enumerate(schedules):
            try:
                runs[number], first_s, measurement = _verified(evaluator, schedule)
                first_times.append(first_s)
            except Exception as error:
                measurement = evaluator.failure(error)
            found.append(measurement)
        rivals = len(runs)
        if task == WHOLE:
            runs[len(found)] = plain = partial(timed, partial(pool.plain, inputs))
            first_times.append(plain())
            found.append(Measurement("complete"))
        intervals = side_by_side(list(runs.values()), first_times, rivals)
    for number, (median, low, high) in zip(runs, intervals, strict=True):
        found[number] = replace(found[number], wall_s=median, interval_s=(low, high))
    return found


def _verified(evaluator: Evaluator, schedule: Schedule) -> tuple[Run, float, Measurement]:
    """Run a schedule once. Return how to run it again, that run's time, and its other figures."""
    function, oracle = apply_schedule(evaluator.function, schedule), evaluator.oracle
    lower(function)
    program = CheckedProgram(function, oracle, evaluator.deadline(), evaluator.memory)
    measurement = Measurement(
        "complete", setup_s=program.setup_time(), bytes_moved=program.executable.bytes_moved
    )
    if 2 * program.executable.buffer_bytes > free_memory():  # It cannot keep its buffers.
        return lambda: CheckedProgram(function, oracle).run(), program.first_s, measurement
    return program.run, program.first_s, measurement
