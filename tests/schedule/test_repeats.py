"""A copy of a rewritten layer is what the steps themselves would have made of it."""

import pytest

from autosched.ir.dialect.compute import pin_names
from autosched.ir.dialect.effects import mark_arguments
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.text.mlir import print_op
from autosched.schedule import repeats
from autosched.schedule import schedule as schedules
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.harness import offloaded, seeds
from tests.layers import KINDS, in_layer, side_by_side
from tests.random_programs import random_walk


@pytest.fixture
def copies(monkeypatch):
    """A function that applies a schedule to each layer both ways, and counts the copies."""
    made, replace = [], repeats._Rewritten.replace
    monkeypatch.setattr(repeats._Rewritten, "replace", lambda *x: made.append(x) or replace(*x))
    monkeypatch.setattr(schedules, "_WORTH_AN_INDEX", -1)

    def count(layers, schedule):
        made.clear()
        scripts = (in_layer(str(schedule), layer) for layer in range(len(layers)))
        function, whole = side_by_side(layers), sum(map(Schedule.parse, scripts), Schedule())
        once = apply_schedule(function, whole)
        with monkeypatch.context() as plain:
            plain.setattr(repeats, "_span_of", lambda *_: None)
            assert print_op(once) == print_op(apply_schedule(function, whole))
        return len(made)

    return count


@pytest.mark.parametrize("seed", seeds(0.25))
def test_random_steps_on_equal_layers_give_the_same_text(seed, copies):
    found = 0
    for kind in KINDS:
        pin_names(layer := offloaded(kind(seed).text))
        steps = (step for step, _ in random_walk(seed, layer, attempts=16))
        found += copies([layer] * 4, sum(steps, Schedule()))
    assert found


PRODUCTS = """
func.func @f(%a: tensor<8x4xi32>, %b: tensor<8x4xi32>, %x: tensor<4xi32>, %y: tensor<8xi32>)
    -> (tensor<8xi32>, tensor<8xi32>) {
  %p = linalg.matvec ins(%a, %x : tensor<8x4xi32>, tensor<4xi32>) outs(%y : tensor<8xi32>)
    -> tensor<8xi32>
  %q = linalg.matvec ins(%b, %x : tensor<8x4xi32>, tensor<4xi32>) outs(%y : tensor<8xi32>)
    -> tensor<8xi32>
  return %p, %q : tensor<8xi32>, tensor<8xi32>
}
"""


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (Schedule().select("op1").expand_dim(0, 2).peel_right(), 2),
        (Schedule().select("op1").narrow(0).peel_right(), 1),
        (Schedule().select("op1").merge("op0", 0).peel_right(), 1),
    ],
)
def test_steps_that_read_ranges_are_copied_only_where_those_are_equal(schedule, expected, copies):
    layers = [offloaded(PRODUCTS) for _ in range(4)]
    for layer, most in zip(layers, (100, 100, 100, 1000), strict=True):
        mark_arguments(layer, RANGE, dict.fromkeys((0, 1), as_attribute((0, most))))
    assert copies(layers, schedule) >= expected


FILLED = """
func.func @f(%x: tensor<8xi32>) -> (tensor<8xi32>, tensor<8xi32>) {
  %number = arith.constant NUMBER : i32
  %empty = tensor.empty() : tensor<8xi32>
  %full = linalg.fill ins(%number : i32) outs(%empty : tensor<8xi32>) -> tensor<8xi32>
  %p = linalg.add ins(%x, %full : tensor<8xi32>, tensor<8xi32>) outs(%empty : tensor<8xi32>)
    -> tensor<8xi32>
  %q = linalg.mul ins(%p, %full : tensor<8xi32>, tensor<8xi32>) outs(%empty : tensor<8xi32>)
    -> tensor<8xi32>
  return %p, %q : tensor<8xi32>, tensor<8xi32>
}
"""


def test_a_constant_that_is_filled_in_far_before_is_not_taken_from_another_layer(copies):
    layers = [offloaded(FILLED.replace("NUMBER", str(number))) for number in (2, 3, 4)]
    assert copies(layers, Schedule().select("op1").fold_fills().peel_right()) == 0
