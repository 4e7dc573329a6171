"""Right programs pass on all input sets, and those that lose terms do not."""

import numpy as np
import pytest

from autosched import builder as b
from autosched.ir.dtypes import shape_of
from autosched.reference.evaluate import evaluate
from autosched.reference.oracle import Oracle
from autosched.reference.suite import Suite
from tests.harness import EXAMPLES, offloaded, oracle_of
from tests.random_programs import Program
from tests.random_ragged import random_rows


def suite_of(program):
    function = offloaded(program if isinstance(program, str) else b.to_mlir(program))
    return Suite(oracle_of(function))


def passes(sets, implementation):
    def mismatch(inputs):
        expected = inputs.outputs["result0"]
        result = np.asarray(implementation(*inputs.inputs)).astype(expected.dtype)
        return inputs.mismatch({"result0": result})

    return not any(map(mismatch, sets))


@pytest.mark.parametrize(("dtype", "name"), [("i8", "max"), ("f32", "max"), ("bf16", "min")])
def test_each_part_of_a_row_can_decide_its_extremum(dtype, name):
    sets = list(suite_of(lambda: getattr(b, name)(b.tensor([8, 2048], dtype), 1)))
    reduce = getattr(np, name)
    assert passes(sets, lambda x: reduce(x, 1))
    assert not passes(sets[:1], lambda x: reduce(x[:, :1024], 1))
    assert not passes(sets[:1], lambda x: reduce(x[[0] * 8], 1))
    assert not passes(sets, lambda x: reduce(x[:, :-1], 1))
    assert not passes(sets, lambda x: reduce(np.delete(x, np.s_[640:704], 1), 1))
    assert not passes(sets, lambda x: reduce(x, 1, initial=0))


@pytest.mark.parametrize(
    ("dtype", "condition"),
    [
        ("i32", lambda x: x == 1000),
        ("i64", lambda x: x * 3 + 7 == 70000),
        ("f32", lambda x: x > 5.0),
        ("f16", lambda x: x < -300.0),
        ("f64", lambda x: x == 0.1),
    ],
)
def test_a_count_meets_its_constant(dtype, condition):
    suite = suite_of(lambda: b.sum(b.cast(condition(b.tensor([4, 2000], dtype)), "i32"), 1))
    sets = list(suite)
    assert passes(sets, lambda x: condition(x).sum(1))
    assert not passes(sets[:1], lambda x: np.zeros(4))
    assert not passes(sets, lambda x: condition(x[:, 50:]).sum(1))
    assert suite.weaknesses() == []


def test_a_strict_comparison_is_told_from_a_weak_one():
    sets = suite_of(lambda: b.cast(b.tensor([500]) > 5.0, "i8"))
    assert not passes(sets, lambda x: x >= 5)


def test_a_truncated_mean_loses_no_term():
    sets = list(suite_of(lambda: b.cast(b.sum(b.tensor([64, 256]), 1) / 32, "i32")))
    assert passes(sets, lambda x: x.cumsum(1)[:, -1] / 32)
    assert not passes(sets, lambda x: x[:, :-1].sum(1) / 32)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_long_sum_of_squares_loses_no_leaf(dtype):
    def program():
        x = b.tensor([1 << 19], dtype)
        return b.sum(x * x)

    suite = suite_of(program)
    sets = list(suite)
    assert passes(sets, lambda x: (x * x).astype(np.float32).sum())
    assert not passes(sets, lambda x: (x * x)[:-1].astype(np.float32).sum())
    assert bool(suite.weaknesses()) == (dtype == "bf16")


def test_only_a_sum_on_its_threshold_is_excused():
    generator = np.random.default_rng(0)
    x, w = generator.uniform(-1, 1, (2, 128, 128)).astype(np.float32)
    for row, total in enumerate([1e-6, 1e-3]):
        x[row, -1] += (total - x[row].astype(float) @ w[:, 0]) / w[-1, 0]
    program = b.to_mlir(lambda: b.cast(b.tensor([128, 128]) @ b.tensor([128, 128]) > 0.0, "i8"))
    function = offloaded(program)
    oracle = oracle_of(function, known=[x, w])
    result = oracle.outputs["result0"].copy()
    result[0, 0] ^= 1
    assert oracle.mismatch({"result0": result}) is None
    result[1, 0] ^= 1
    assert oracle.mismatch({"result0": result}) == "result0[1, 0] is 0, and should be 1"


@pytest.mark.parametrize(
    ("constant", "condition"),
    [(0, lambda x: x == 0.0), (5, lambda x: x == 5.0), (3, lambda x: x * 2.0 + 1.0 == 7.0)],
)
def test_a_sum_may_equal_a_constant_that_is_within_its_rounding(constant, condition):
    x = np.array([[1e6, constant + 0.01, -1e6], [1, constant + 0.01, -1]], np.float32)
    function = offloaded(b.to_mlir(lambda: b.cast(condition(b.sum(b.tensor([2, 3]), 1)), "i8")))
    oracle = oracle_of(function, known=[x])
    result = condition(x.cumsum(1)[:, -1]).astype(np.int8)
    assert result.tolist() == [1, 0] and not oracle.outputs["result0"].any()
    assert oracle.mismatch({"result0": result}) is None
    assert oracle.mismatch({"result0": np.ones(2, np.int8)}) == "result0[1] is 1, and should be 0"


@pytest.mark.parametrize("length", [4, 64])
@pytest.mark.parametrize(
    "function", [lambda xp, x: xp.tanh(x * x), lambda xp, x: (x > 2.0) & (x < 5.0)]
)
def test_inputs_that_cancel_around_a_huge_constant_are_left_out(function, length):
    def program():
        product = b.tensor([64, length]) @ b.tensor([length, 64])
        return b.cast(function(b, b.maximum(product, -1e9)), "f32")

    def in_order(x, w):
        return function(np, np.maximum((x[:, None] * w.T).cumsum(2)[..., -1], -1e9))

    suite = suite_of(program)
    sets = list(suite)
    assert passes(sets, in_order)
    assert not passes(sets, lambda x, w: in_order(x[:, 1:], w[1:]))
    assert any("cancel in a float sum" in weakness for weakness in suite.weaknesses())


@pytest.mark.parametrize(
    "divisor",
    [lambda y, z: y - z, lambda y, z: y & 3, lambda y, z: b.sum(y * z, 1, keepdims=True)],
)
def test_a_computed_divisor_is_never_zero(divisor):
    def program():
        x, y, z = (b.tensor([2000, 4], "i8") for _ in range(3))
        return x // divisor(y, z), divisor(y, z)

    suite = suite_of(program)
    assert all(inputs.outputs["result1"].all() for inputs in suite)
    assert suite.weaknesses() == []


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda: b.max(b.tensor([100_000], "i32")), "one term decides"),
        (lambda: b.sum(b.exp(b.tensor([100_000]))), "smaller than its rounding"),
        (lambda: b.cast(b.tanh(b.tensor([100])) > 2.0, "i8"), "has one value"),
        (lambda: b.tensor([100], "i32") // (b.tensor([100], "i32") * 0), "divides by 0"),
    ],
)
def test_a_weak_check_says_so(program, words):
    suite = suite_of(program)
    list(suite)
    assert words in " ".join(suite.weaknesses())


def test_sparser_inputs_are_not_tried_where_whole_numbers_divide_by_zero():
    def program():
        x, y = b.tensor([4, 50]), b.tensor([4, 50])
        return b.sum(x / (y - b.floor(y)), 1)

    function, evaluations = offloaded(b.to_mlir(program)), []

    def counted(inputs):
        evaluations.append(evaluate(function, inputs))
        return evaluations[-1]

    assert Suite(Oracle.of(function, counted))._whole_numbers(signed=True) is None
    # One set is evaluated before its divisors are drawn again, and after.
    assert sum(bool(evaluation.bad_divisions) for evaluation in evaluations) == 2


def test_a_sum_of_random_integers_needs_only_the_later_calls():
    suite = suite_of(lambda: b.sum(b.tensor([1000], "i32")))
    assert [inputs.is_later_call for inputs in suite] == [
        False,
        True,
        True,
    ] and suite.weaknesses() == []


@pytest.mark.parametrize(("low", "high"), [(0, 49), (-5, 1_000_000), (700, 703)])
def test_all_sets_keep_a_promised_range_and_hold_both_ends(low, high):
    text = b.to_mlir(lambda: b.max(b.maximum(b.tensor([8, 100], "i32"), 20), 1))
    promise = f"tensor<8x100xi32> {{cnm.range = array<i64: {low}, {high}>}})"
    sets = list(suite_of(text.replace("tensor<8x100xi32>)", promise, 1)))
    assert len(sets) > 5
    ends = [(inputs.inputs[0].min(), inputs.inputs[0].max()) for inputs in sets]
    assert all(low <= least <= most <= high for least, most in ends)
    assert {ends[0], *ends[3:]} == {(low, high)}


def later_calls_of(program):
    function = offloaded(program.text)
    oracle = oracle_of(function, known=program.inputs)
    return list(suite := Suite(oracle))[1:], suite


def test_later_calls_vary_all_given_inputs_and_keep_rows_in_order():
    calls, _ = later_calls_of(program := random_rows(0))
    assert [inputs.is_later_call for inputs in calls] == [True, True]
    for call in calls:
        assert not any(map(np.array_equal, call.inputs, program.inputs))
        assert (np.diff(call.inputs[0]) >= 0).all()
    assert np.not_equal([call.inputs[0] for call in calls], program.inputs[0]).any(0)[[0, -1]].all()


def test_later_calls_of_a_factorization_get_no_singular_matrix():
    text = (EXAMPLES / "polybench" / "lu.mlir").read_text()
    (size, _) = shape_of(offloaded(text).args[0].type)
    matrix = np.random.default_rng(0).normal(size=(size, size))
    calls, _ = later_calls_of(Program(text, [matrix], {}))
    assert [np.linalg.matrix_rank(call.inputs[0]) for call in calls] == [size, size]
    assert not any(np.array_equal(call.inputs[0], matrix) for call in calls)


def test_a_loop_that_other_inputs_would_not_end_is_a_weak_check():
    text = """func.func @f(%n: i32) -> i32 {
      %c7 = arith.constant 7 : i32
      %c2 = arith.constant 2 : i32
      %last = scf.while (%i = %n) : (i32) -> i32 {
        %goes_on = arith.cmpi ne, %i, %c7 : i32
        scf.condition(%goes_on) %i : i32
      } do {
      ^bb0(%j: i32):
        %next = arith.addi %j, %c2 : i32
        scf.yield %next : i32
      }
      return %last : i32
    }"""
    calls, suite = later_calls_of(Program(text, [np.asarray(1, np.int32)], {}))
    assert calls == [] and "a fault in a later call may pass" in suite.weaknesses()[0]
