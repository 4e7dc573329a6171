"""The steps that serve queries, sibling products and large tables keep a program's meaning."""

import numpy as np
import pytest

from autosched import builder as b
from autosched.domains.padding import Filler, filler_of
from autosched.errors import InputError, ScheduleError
from autosched.ir.analysis.loops import perfect_nest
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.effects import mark_argument, resident_arguments
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.dtypes import shape_of
from autosched.ir.text.mlir import verify
from autosched.passes.infer_ranges import infer_ranges
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.merging import merging
from tests.harness import assert_same, execute, offloaded, reparsed, seeds
from tests.random_programs import random_walk
from tests.random_queries import MAKERS, random_siblings


def built(build):
    return offloaded(b.to_mlir(build))


@pytest.mark.parametrize("seed", seeds(1 / 6))
@pytest.mark.parametrize("make", MAKERS)
def test_random_steps_keep_the_result(make, seed):
    program = make(seed)
    for step, function in random_walk(seed, offloaded(program.text), attempts=14):
        print(step)
        verify(function)
        assert_same(execute(function, program.inputs), program.outputs)


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_random_siblings_become_one_product_of_resident_weights_and_one_of_the_others(seed):
    program = random_siblings(seed)
    steps, function = merging(offloaded(program.text), True)
    weights = [x for x in function.args[1 : len(program.inputs)] if shape_of(x.type)]
    kinds = {x in resident_arguments(function) for x in weights}
    assert sum(bool(perfect_nest(x.kernel)) for x in computes_in(function).values()) == len(kinds)
    assert Schedule.parse(str(steps)) == steps
    assert_same(execute(reparsed(function), program.inputs), program.outputs)
    assert_same(evaluate(function, program.inputs).outputs, program.outputs)


def test_a_compute_is_not_merged_with_one_that_it_depends_on():
    def build():
        w, x = b.tensor([4, 4], "i32"), b.tensor([4], "i32")
        return w @ (w @ x + 1)

    with pytest.raises(ScheduleError, match="op1 stands between them"):
        apply_schedule(built(build), Schedule().select("op2").merge("op0", 0))


def test_computes_with_other_kernels_or_other_vectors_are_not_merged():
    def build():
        v, w, x, y = (b.tensor(shape, "i32") for shape in ([4, 8], [6, 8], [8], [8]))
        return v @ x, w @ y, b.sum(w, 1)

    function, step = built(build), Schedule().select("op1")
    with pytest.raises(ScheduleError, match="is not an input of all, and has no axis of"):
        apply_schedule(function, step.merge("op0", 0))
    with pytest.raises(ScheduleError, match="their kernels differ"):
        apply_schedule(function, step.merge("op2", 0))


@pytest.mark.parametrize(("width", "merges"), [(8, True), (16, False)])
def test_siblings_that_cast_to_other_widths_are_not_merged(width, merges):
    def build():
        u, w, x = (b.tensor(shape, "i32") for shape in ([3, 4], [3, 4], [4]))
        return [b.cast(b.cast(m, f"i{n}"), "i32") @ x for m, n in ((u, 8), (w, width))]

    steps, function = merging(built(build), True)
    u, x = np.arange(0, 1200, 100, np.int32).reshape(3, 4), np.ones(4, np.int32)
    expected = {f"result{n}": u.astype(f"i{bits // 8}") @ x for n, bits in enumerate((8, width))}
    assert_same(execute(function, [u, u, x]), expected)
    assert bool(steps) == merges


@pytest.mark.parametrize(("high", "fits"), [(46340, True), (46341, False)])
def test_a_product_is_narrowed_only_if_its_extremes_fit(high, fits):
    function = built(lambda: b.tensor([2], "i64") * b.tensor([2], "i64"))
    for number in (0, 1):
        mark_argument(function, number, RANGE, as_attribute((-high, high)))
    infer_ranges(function)
    if not fits:
        with pytest.raises(ScheduleError, match="no i64 product is known to fit"):
            apply_schedule(function, Schedule().narrow_products())
        return
    x, y = np.array([high, -high]), np.array([high, high])
    narrowed = apply_schedule(function, Schedule().narrow_products())
    assert_same(execute(narrowed, [x, y]), {"result0": x * y})


def test_a_product_is_still_narrowed_after_its_producer_is_staged():
    """Tasks are tuned apart, and their steps are then applied one task after the other."""

    def build():
        wide = b.cast(b.tensor([4], "i8"), "i64")
        return wide * wide

    steps = Schedule().select("op0").stage().select("op1").narrow_products()
    x = np.array([-128, -1, 0, 127], np.int8)
    assert_same(execute(apply_schedule(built(build), steps), [x]), {"result0": np.int64(x) ** 2})


@pytest.mark.parametrize(
    ("term", "filler"),
    [
        (lambda x: b.where(x < 24, x, 0), Filler.ZERO),
        (lambda x: b.where(x > 3, x + 1, 0), Filler.ZERO),
        (lambda x: b.where(x < 24, x - (1 << 30), 0), Filler.ZERO),
        (lambda x: b.cast(x, "f32") + 1, Filler.MASK),
        (lambda x: b.where(x > 3, 100 // x, 0), Filler.MASK),
    ],
)
def test_zeros_pad_a_sum_only_where_they_cannot_fail_and_what_they_add_is_undone(term, filler):
    function = built(lambda: b.sum(term(b.tensor([7], "i32")), 0))
    *producers, last = computes_in(function)
    steps = Schedule().select(last)
    for name in reversed(producers):
        steps = steps.recompute(name)
    (compute,) = computes_in(fused := apply_schedule(function, steps)).values()
    assert filler_of(compute, perfect_nest(compute.kernel)[0]) == filler
    x = np.arange(1, 8, dtype=np.int32)
    padded = apply_schedule(fused, Schedule().pad([12]))
    assert_same(execute(padded, [x]), evaluate(function, [x]).outputs)


def divided_lookup(dtype):
    function = built(lambda: b.gather(b.tensor([11], dtype), b.tensor([3], "i32"), 0))
    (compute,) = computes_in(function).values()
    table = next(n for n, operand in enumerate(compute.distribution) if operand.shape)
    return apply_schedule(function, Schedule().split_table(table, 4).split_reduction("part", 4))


@pytest.mark.parametrize("index", [-1, -(1 << 31), 11, 12, (1 << 31) - 1])
def test_a_divided_table_still_checks_its_indices(index):
    inputs = [np.arange(11, dtype=np.int32), np.array([0, index, 10], np.int32)]
    with pytest.raises(InputError, match="out of"):
        execute(divided_lookup("i32"), inputs)


def test_a_divided_table_returns_floats_as_they_are():
    table, at = np.ones(11, np.float32), np.array([0, 5, 10], np.int32)
    table[at] = -0.0, np.nan, -np.inf
    found = execute(divided_lookup("f32"), [table, at])["result0"]
    assert found.tobytes() == table[at].tobytes()


def test_a_step_on_the_wrong_operand_or_compute_names_the_right_one():
    function = built(lambda: b.gather(b.tensor([16], "i32"), b.tensor([4], "i32"), 0))
    (compute,) = computes_in(function).values()
    table = [x.shape for x in compute.distribution].index((16,))
    with pytest.raises(ScheduleError, match=f"that data selects; operand {table} is"):
        apply_schedule(function, Schedule().split_table(1 - table, 2))
    with pytest.raises(ScheduleError, match="it is the selected one"):
        apply_schedule(function, Schedule().merge("op0", 0))
