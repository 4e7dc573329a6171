"""Verifying several schedules and timing them in turns, whatever the objective."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

from xdsl.dialects import func

from autosched.computer import free_memory, one_blas_thread
from autosched.errors import InputError
from autosched.ir.analysis.memo import Analyses, read_only
from autosched.objectives.checked import CheckedProgram
from autosched.objectives.timing import Run, side_by_side, timed
from autosched.progress import phase
from autosched.reference.comparison import InputSet
from autosched.reference.evaluate import OutOfRange
from autosched.reference.suite import Suite
from autosched.runner.evaluator import Evaluator
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError
from autosched.schedule.schedule import Schedule
from autosched.store.trial import Measurement

_EXTRA_SECONDS = 300
"""The time for making the further input sets, and checking on them."""


def remeasure(
    pool: WorkerPool, worker: Worker, task: str, schedules: Sequence[Schedule]
) -> list[Measurement]:
    """Return fresh wall times of the schedules. For a whole einsum, plain numpy's follows.

    Where no time decides the winner, an earlier command's results will do.
    Raises InputError if the program itself indexes out of range, on all inputs that were tried.
    """
    verify = partial(_in_worker, pool, worker, task, schedules)
    if not (task == WHOLE and pool.evaluators[task].objective.is_exact):
        return verify()
    kept = pool.finals.step(list[Measurement], "verify", *schedules)
    return kept.find() or kept.keeping(verify, lambda x: {y.state for y in x} == {"complete"})


def _in_worker(
    pool: WorkerPool, worker: Worker, task: str, schedules: Sequence[Schedule]
) -> list[Measurement]:
    count = len(schedules) + 1 if task == WHOLE and pool.plain else len(schedules)
    timeout = pool.evaluators[task].timeout
    limit = timeout and 3 * count * timeout + _EXTRA_SECONDS
    if task == WHOLE:
        phase("verifying the finalists against the reference")
    try:
        if task == WHOLE and (problem := worker.call(_bad_index, timeout=limit)):
            raise InputError(problem)
        return worker.call(_time_in_turns, task, schedules, timeout=limit)
    except WorkerError as error:
        return [Measurement(error.state, problem=str(error))] * count


def _bad_index(pool: WorkerPool) -> str | None:
    try:
        with read_only():
            _ = pool.evaluators[WHOLE].oracle
    except OutOfRange as error:
        return str(error)
    return None


def _time_in_turns(pool: WorkerPool, task: str, schedules: Sequence[Schedule]) -> list[Measurement]:
    evaluator = pool.evaluators[task]
    analyses: Analyses = {}  # The reference reads the same IR for each set of inputs.
    with read_only(analyses):
        inputs = evaluator.oracle.inputs
    found: list[Measurement] = []
    finalists: dict[int, _Finalist] = {}
    with one_blas_thread():
        for number, schedule in enumerate(schedules):
            try:
                lowered = evaluator.rewritten(schedule).lowered
                with read_only(analyses):
                    finalists[number] = _verified(evaluator, lowered)
                found.append(finalists[number].measurement)
            except Exception as error:
                found.append(evaluator.failure(error))
        if task == WHOLE and finalists:
            with read_only(analyses):
                _check_further(evaluator, finalists, found)
        if evaluator.is_large and not evaluator.objective.timed:  # One run's time will do.
            for number, finalist in finalists.items():
                found[number] = replace(found[number], wall_s=finalist.first_s)
            return found
        runs = {number: finalist.run for number, finalist in finalists.items()}
        first_times = [finalist.first_s for finalist in finalists.values()]
        if task == WHOLE and pool.plain:
            runs[len(found)] = plain = partial(timed, partial(pool.plain, inputs))
            first_times.append(plain())
            found.append(Measurement("complete"))
        decides = evaluator.objective.timed is not None
        intervals = side_by_side(list(runs.values()), first_times, len(finalists), decides)
    for number, (median, low, high) in zip(runs, intervals, strict=True):
        found[number] = replace(found[number], wall_s=median, interval_s=(low, high))
    return found


class _Finalist(NamedTuple):
    run: Run
    check: Callable[[InputSet, float], object]
    """Verifies it on other inputs, before a deadline."""
    first_s: float
    measurement: Measurement


def _verified(evaluator: Evaluator, function: func.FuncOp) -> _Finalist:
    """Run a schedule once, on the inputs that the trials had."""
    oracle, is_timed = evaluator.oracle, evaluator.objective.timed or not evaluator.is_large
    most_bytes = inf if is_timed else 0
    program = CheckedProgram(function, oracle, evaluator.deadline(), evaluator.memory, most_bytes)
    measurement = Measurement(
        "complete",
        setup_s=program.setup_time() if is_timed else None,
        bytes_moved=program.executable.bytes_moved,
    )
    if 2 * program.executable.buffer_bytes > free_memory():  # It cannot keep its buffers.
        anew = partial(CheckedProgram, function)

        def check(inputs: InputSet, deadline: float) -> None:
            if inputs.is_later_call:
                anew(oracle, deadline).check(inputs, deadline)
            else:
                anew(inputs, deadline)

        return _Finalist(lambda: anew(oracle).run(), check, program.first_s, measurement)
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
