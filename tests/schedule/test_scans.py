"""Scans and compactions are found in each way to write them, and keep their meaning when cut."""

import random

import numpy as np
import pytest

from autosched.domains.classes import classes_of
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import print_op, verify
from autosched.lowering.to_loops import lower_to_loops
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.harness import assert_same, execute, lowered, offloaded, reparsed, seeds
from tests.mlir_tools import needs_mlir, run_with_mlir
from tests.random_programs import random_walk
from tests.random_scans import FORMS, random_scan


def split(seed, function):
    (compute,) = computes_in(function).values()
    (name,) = [found.name for found in classes_of(compute) if found.kind == "scan"]
    step = Schedule.split_scan if seed % len(FORMS) < 4 else Schedule.split_compaction
    schedule = step(Schedule(), name, random.Random(seed).randint(2, 4))
    assert Schedule.parse(str(schedule)) == schedule
    return apply_schedule(function, schedule)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_a_split_and_random_steps_compute_the_result(seed):
    program = random_scan(seed)
    whole = offloaded(program.text)
    start = split(seed, whole) if seed % 5 else whole
    for function in (whole, start):
        assert_same(evaluate(function, program.inputs).outputs, program.outputs)
        assert_same(execute(reparsed(function), program.inputs), program.outputs)
    for step, function in random_walk(seed, start, attempts=5):
        print(step)
        verify(function)
        assert_same(execute(function, program.inputs), program.outputs)
    assert_same(execute(offloaded(print_op(function)), program.inputs), program.outputs)


@needs_mlir
@pytest.mark.parametrize("seed", range(96, 96 + len(FORMS), 2))
def test_mlir_agrees_with_a_split(seed):
    program = random_scan(seed)
    loops = lowered(split(seed, offloaded(program.text)))
    lower_to_loops(loops)
    assert_same(run_with_mlir(print_op(loops), loops, program.inputs), program.outputs)


@pytest.mark.parametrize(
    ("seed", "schedule", "message"),
    [
        (0, Schedule().split_scan(0, 99), "the size must be from 2 to half of"),
        (0, Schedule().split_compaction(0, 2), "it stores nothing at a running count"),
        (0, Schedule().lift(0), "it is a scan class, .*; use split_scan"),
        (0, Schedule().stage().split_scan(0, 2), "the kernel is staged already"),
        (4, Schedule().split_scan(0, 2), "it is a compaction; use split_compaction"),
    ],
)
def test_refusals(seed, schedule, message):
    with pytest.raises(ScheduleError, match=message):
        apply_schedule(offloaded(random_scan(seed).text), schedule)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%y[%i, %j - 1]", "%y[%i, %j floordiv 2]"),
        ("%x[%i, %j]", "%y[%i, %j floordiv 2]"),
        ("%old, %v", "%old, %old"),
    ],
)
def test_other_recurrences_are_no_scans(old, new):
    text = random_scan(0).text
    assert old in text
    assert not computes_in(offloaded(text.replace(old, new)))


_ON_TENSORS = """
func.func @main(%x: tensor<40xi32>) -> tensor<40xi32> {
  %zero = arith.constant 0 : i32
  %y, %t = affine.for %j = 0 to 40 iter_args(%out = %x, %old = %zero) -> (tensor<40xi32>, i32) {
    %v = tensor.extract %out[%j] : tensor<40xi32>
    %new = arith.addi %old, %v : i32
    %next = tensor.insert %new into %out[%j] : tensor<40xi32>
    affine.yield %next, %new : tensor<40xi32>, i32
  }
  return %y : tensor<40xi32>
}"""


def test_a_carried_tensor_is_updated_in_place_unless_an_old_version_is_read():
    x = np.arange(40, dtype=np.int32)
    function = apply_schedule(offloaded(_ON_TENSORS), Schedule().split_scan(0, 6))
    assert_same(execute(function, [x]), {"result0": x.cumsum(dtype=np.int32)})
    stale = "%w = tensor.extract %out[%j] : tensor<40xi32>\n affine.yield %next, %w"
    function = offloaded(_ON_TENSORS.replace("affine.yield %next, %new", stale))
    assert_same(execute(function, [x]), {"result0": x + np.r_[0, x[:-1]].astype(np.int32)})
