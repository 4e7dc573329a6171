"""Range analysis, `narrow` and `factor_out` keep every value exact."""

import random

import numpy as np
import pytest

import autosched
from autosched import InputError, Schedule, ScheduleError
from autosched import builder as b
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.effects import mark_argument
from autosched.ir.dialect.ranges import RANGE, as_attribute, limits_of, range_of
from autosched.ir.text.mlir import parse_module, print_op
from autosched.machines.upmem.layout.instructions import instructions_of
from autosched.space.program_rewrites import narrowing
from tests.harness import assert_same, execute, offloaded, seeds
from tests.random_programs import Program
from tests.spaces import check_points, config_of

GEMV = {
    "einsum": "ik,k->i",
    "sizes": {"i": 8, "k": 16},
    "ranges": {"arg0": [0, 49], "arg1": [-9, 9]},
}


def promised(text, ranges):
    """The program with a promise on each of its arguments."""
    module = parse_module(text)
    for number, ends in enumerate(ranges):
        mark_argument(module.body.block.first_op, number, RANGE, as_attribute(ends))
    return print_op(module)


@pytest.mark.parametrize("seed", seeds())
def test_no_tensor_leaves_the_range_that_is_inferred(seed):
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    ranges = [sorted(rng.choices([-130, -20, -1, 0, 1, 7, 127, 300], k=2)) for _ in range(2)]
    inputs = [generator.choice(ends, (6, 4)).astype("i4") for ends in ranges]
    ops = [
        lambda x, y: x + y,
        lambda x, y: x - y,
        lambda x, y: x * y,
        b.maximum,
        b.minimum,
        lambda x, y: b.where(x < y, x, 0 - y),
        lambda x, y: b.sum(x, 1, keepdims=True) + y,
        lambda x, y: b.max(x, 0, keepdims=True) - y,
        lambda x, _: x // 3,
        lambda x, _: b.cast(b.cast(x, "i8"), "i32"),
    ]

    def program():
        tensors = [b.tensor([6, 4], "i32") for _ in ranges]
        for _ in range(3):
            tensors.append(rng.choice(ops)(tensors[-1], rng.choice(tensors)))
        return tensors[2:]

    function = offloaded(promised(b.to_mlir(program), ranges))
    found = execute(function, inputs)
    for number, result in enumerate(function.body.block.last_op.operands):
        low, high = range_of(result) or limits_of(result.type)
        assert low <= found[f"result{number}"].min() <= found[f"result{number}"].max() <= high
    assert_same(execute(narrowing(function, True)[1], inputs), found)


def test_a_range_is_carried_through_sums_and_casts():
    def program():
        return b.sum(b.cast(b.tensor([6, 4], "i8"), "i32") + b.tensor([6, 4], "i32"), 1)

    function = offloaded(promised(b.to_mlir(program), [(-128, 127), (0, 10)]))
    assert range_of(function.body.block.last_op.operands[0]) == (-512, 548)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_zero_points_and_scales_leave_the_sum_in_every_point_of_the_space(seed):
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    shapes = [(5, 14), (14, 6), (5, 1), (6,), (6,)]
    inputs = [generator.integers(-128, 128, shape).astype("i4") for shape in shapes]
    first, second, third = (rng.randrange(3) for _ in range(3))

    def terms(a, w, row, column, scale):
        left = [lambda: a, lambda: a - row, lambda: a + 77][first]()
        right = [lambda: w, lambda: w - column, lambda: 100_000 + w][second if first else 1]()
        return left, right, [1, 1 << 20, scale][third]

    def program():
        left, right, scale = terms(*(b.tensor(shape, "i32") for shape in shapes))
        return b.sum(b.broadcast(left, 2) * b.broadcast(right, 0) * scale, 1)

    left, right, scale = terms(*inputs)
    expected = {"result0": (left @ right) * np.asarray(scale, "i4")}
    text = promised(b.to_mlir(program), [(-128, 127)] * 2)
    schedule, narrowed = narrowing(offloaded(text), True)
    assert "factor_out" in str(schedule) and str(schedule).count("narrow") == 2
    (compute,) = computes_in(narrowed).values()
    costs = [instructions_of(op) for op in compute.walk() if op.name == "arith.muli"]
    assert costs == [{"multiply_i8_cycles": 1}]
    assert_same(execute(narrowed, inputs), expected)
    check_points(Program(text, inputs, expected), config_of(), seed)


def test_a_promise_makes_the_winner_narrow_and_is_kept_by_run(tmp_path):
    workload = GEMV | {"sizes": {"i": 256, "k": 512}, "resident": "arg0"}
    config = {"workload": workload, "target": "tiny", "objective": "device"}
    result = autosched.tune(config, out=tmp_path, trials=3)
    assert result.summary["best"]["verified"] and str(result.schedule).count("narrow") == 2
    a, x = np.full((256, 512), 49, "i4"), np.full(512, -9, "i4")
    assert_same(autosched.run(tmp_path / "lowered.mlir", [a, x]), {"result0": a @ x})
    a[3, 5] = 50
    with pytest.raises(InputError, match=r"arg0 holds 50 at \[3, 5\], outside .* 0 to 49"):
        autosched.run(tmp_path / "lowered.mlir", [a, x])


def test_operand_bits_narrows_nothing():
    workload = {"einsum": "ik,k->i", "sizes": {"i": 8, "k": 16}, "operand_bits": 4}
    with pytest.raises(ScheduleError, match="not known to fit 8 or 16 bits"):
        autosched.apply({"workload": workload}, Schedule().narrow(0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges": {"arg2": [0, 1]}}, "no argument 'arg2'"),
        ({"ranges": {"arg0": [5, 1]}}, "the least and the greatest"),
        ({"ranges": {"arg0": 5}}, "the least and the greatest"),
        ({"ranges": {"arg0": [0, 1.5]}}, "the least and the greatest"),
        ({"ranges": {"arg0": [0, 1 << 40]}}, "to 2147483647"),
        ({"dtype": "f32"}, "only integers"),
    ],
)
def test_a_bad_range_is_named(change, message):
    with pytest.raises(InputError, match=message):
        autosched.apply({"workload": GEMV | change})


@pytest.mark.parametrize("kind", ["gather", "histogram"])
@pytest.mark.parametrize("steps", [Schedule().stage(align=8), Schedule().stage_elements(8)])
def test_an_index_out_of_range_does_not_land_in_the_padding(tmp_path, kind, steps):
    def program():
        table, keys = b.tensor([5], "i8"), b.tensor([4], "i32")
        return b.gather(table, keys) if kind == "gather" else b.scatter(table, keys, 1)

    (path := tmp_path / "p.mlir").write_text(b.to_mlir(program))
    inputs = [np.ones(5, "i1"), np.array([0, 4, 5, 1], "i4")]
    with pytest.raises(InputError, match="out of"):
        autosched.run(path, inputs, schedule=steps)
