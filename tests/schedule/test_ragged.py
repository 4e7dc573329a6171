"""Data-dependent loops keep their meaning under `pack_ragged` and random steps."""

import random

import pytest

from autosched.errors import InputError, ScheduleError
from autosched.ir.text.mlir import print_op, verify
from autosched.lowering.to_loops import lower_to_loops
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.harness import assert_same, execute, lowered, offloaded, reparsed, seeds
from tests.mlir_tools import needs_mlir, run_with_mlir
from tests.random_programs import random_walk
from tests.random_ragged import random_rows, random_search


def case(seed):
    """Small capacities leave much to the host."""
    if seed % 3 == 2:
        return (program := random_search(seed)), offloaded(program.text)
    program, rng = random_rows(seed), random.Random(seed)
    step = Schedule().pack_ragged(rng.choice([1, 2, 3, 12]), rng.choice([1, 5, 16, 40]))
    return program, apply_schedule(offloaded(program.text), Schedule.parse(str(step)))


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_random_steps_compute_the_result(seed):
    program, start = case(seed)
    assert_same(evaluate(start, program.inputs).outputs, program.outputs)
    assert_same(execute(reparsed(start), program.inputs), program.outputs)
    for step, function in random_walk(seed, start, attempts=6):
        print(step)
        verify(function)
        assert_same(execute(offloaded(print_op(function)), program.inputs), program.outputs)


@needs_mlir
@pytest.mark.parametrize("seed", range(3))
def test_mlir_agrees(seed):
    program, function = case(seed)
    lower_to_loops(loops := lowered(function))
    assert_same(run_with_mlir(print_op(loops), loops, program.inputs), program.outputs)


@pytest.mark.parametrize(
    ("text", "size", "capacity", "message"),
    [
        (random_rows(0).text, 5, 8, "5 does not divide 12"),
        (random_rows(0).text, 4, 41, "the capacity must be from 1 to 40"),
        (random_rows(0).text.replace("step %c1", "step %next"), 4, 8, "a step of 1"),
        (random_search(0).text, 4, 1, "no loop whose bounds come from data"),
    ],
    ids=["size", "capacity", "step", "no loop"],
)
def test_refusals(text, size, capacity, message):
    function, step = offloaded(text), Schedule().pack_ragged(size, capacity)
    with pytest.raises(ScheduleError, match=message):
        apply_schedule(function, step)


def test_an_endless_loop_is_an_error(monkeypatch):
    for module in ("reference.evaluate", "backend.compiler"):
        monkeypatch.setattr(f"autosched.{module}.MAX_WHILE_TRIPS", 100)
    program = random_search(0)
    function = offloaded(program.text.replace("%is_less, %after", "%is_less, %middle"))
    for run in (evaluate, execute):
        with pytest.raises(InputError, match=r"test\.mlir:\d+:\d+: scf\.while: it has not ended"):
            run(function, program.inputs)
