"""Random legal rewrites of random programs keep their meaning, step by step."""

from itertools import cycle

import pytest

from autosched.ir.text.mlir import print_op, verify
from autosched.lowering.to_loops import lower_to_loops
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.handwritten import NUMPY, handwritten
from tests.harness import SEEDS, assert_same, execute, lowered, offloaded, reparsed, seeds
from tests.mlir_tools import needs_mlir, run_with_mlir
from tests.random_programs import after_walk, random_program, random_walk


def cases(start, count):
    """Random programs, and a quarter as many walks from the hand-written ones."""
    drawn = range(start, start + count)
    return [(None, seed) for seed in drawn] + list(
        zip(cycle(NUMPY), drawn[: max(count // 4, len(NUMPY))])
    )


@pytest.mark.parametrize(("name", "seed"), cases(0, SEEDS))
def test_each_step_verifies_reparses_and_computes_the_result(name, seed):
    program = handwritten(name) if name else random_program(seed)
    start = function = offloaded(program.text)
    assert_same(evaluate(start, program.inputs).outputs, program.outputs)
    assert_same(execute(start, program.inputs), program.outputs)
    schedule = Schedule()
    for step, function in random_walk(seed, start, attempts=14):
        schedule += step
        print(schedule)
        verify(function)
        assert_same(execute(reparsed(function), program.inputs), program.outputs)
    assert_same(evaluate(function, program.inputs).outputs, program.outputs)
    for stored in (function, reparsed(lowered(function))):
        assert_same(execute(offloaded(print_op(stored)), program.inputs), program.outputs)
    assert Schedule.parse(str(schedule)) == schedule
    assert print_op(apply_schedule(start, schedule)) == print_op(function)


@needs_mlir
@pytest.mark.parametrize(("name", "seed"), cases(100_000, len(seeds(1 / 3))))
def test_mlir_agrees_with_the_backend(name, seed):
    program = handwritten(name) if name else random_program(seed)
    function = after_walk(seed, offloaded(program.text), attempts=14)
    loops = lowered(function)
    lower_to_loops(loops)
    judged = run_with_mlir(print_op(loops), loops, program.inputs)
    assert_same(judged, program.outputs)
    assert_same(judged, execute(function, program.inputs))
    assert_same(execute(offloaded(print_op(loops)), program.inputs), program.outputs)
