"""The rewrites that cut instructions stay exact in C, on values at the ends of their ranges."""

import random
from itertools import combinations_with_replacement, product

import numpy as np
import pytest

from autosched import builder as b
from autosched.api.programs import target_of
from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import divisors
from autosched.ir.analysis.loops import loops_in, trips
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.program_rewrites import narrowing
from autosched.space.program_space import ProgramSpace
from tests.harness import assert_same, lowered, offloaded, seeds, why_not_fit
from tests.machines.upmem.export.exported import QUICK, SANITIZED, exported, needs_compiler, run
from tests.schedule.test_narrowing import promised
from tests.spaces import config_of, points, scheduled

pytestmark = needs_compiler

RANGES = [
    (-128, 127),
    (0, 255),
    (-129, 127),
    (0, 256),
    (-32768, 32767),
    (0, 65535),
    (-1, 32768),
    (-(1 << 31), (1 << 31) - 1),
]


def quantized_product(seed):
    """Return `scale * (a - row) @ (w + offset)` with some of its parts, inputs, and the result."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    m, n, k = rng.choice([1, 6, 13, 48]), rng.choice([1, 3, 8, 20]), rng.choice([5, 16, 27])
    shapes, element = [(m, k), (k, n), (m, 1)], rng.choice(["i32", "i32", "i64"])
    ranges = [rng.choice([*RANGES, RANGES[-1], RANGES[-1]]) for _ in shapes]
    dtype = np.dtype(element.replace("i", "int"))
    inputs = [
        generator.choice([low, high, low + 1, (low + high) // 3], shape).astype(dtype)
        for shape, (low, high) in zip(shapes, ranges, strict=True)
    ]
    has_row, offset, scale = rng.random() < 0.4, rng.choice([0, 0, -128]), rng.choice([1, 1, -77])

    def layer(a, w, row):
        result = (a - row if has_row else a) @ (w + offset if offset else w)
        return result if scale == 1 else result * scale

    text = b.to_mlir(lambda: layer(*(b.tensor(shape, element) for shape in shapes)))
    return promised(text, ranges), inputs, {"result0": layer(*inputs)}


def with_inner_steps(function, target, rng):
    """Return the function with bytewise products and random unrolling, as far as they fit."""
    for name, compute in computes_in(function).items():
        selected = Schedule().select(name)
        steps = [selected.multiply_bytewise()]
        for number, loop in enumerate(loops_in(compute)):
            factor = rng.choice([n for n in divisors(trips(loop)) if n <= 5][-2:])
            steps.append(selected.unroll(number, factor))
        for step in steps:
            try:
                changed = apply_schedule(function, step)
            except ScheduleError:
                continue
            function = function if why_not_fit(lowered(changed), target) else changed
    return function


@pytest.mark.parametrize("seed", seeds(1 / 6, start=8))
def test_quantized_products(seed, tmp_path):
    text, inputs, expected = quantized_product(seed)
    config = config_of(target={"base": "tiny", "dpu": {"count": 2}, "tasklet": {"count": 2}})
    function = offloaded(text)
    space = ProgramSpace(function, config.machine, config.space)
    candidate = scheduled(space, function, points(space, 1, seed)[-1])
    candidate = with_inner_steps(candidate, config.target, random.Random(seed))
    layout = exported(candidate, config.target, tmp_path, SANITIZED if seed % 8 == 7 else QUICK)
    assert_same(run(layout, tmp_path, inputs), expected)


def test_wide_products_of_narrow_values_call_no_library(tmp_path):
    """The last argument is too wide to narrow, so only its products take 64 bits."""
    ranges = [(-128, 127), (0, 255), (-32768, 32767), (0, 65535), (0, 1 << 32)]
    pairs = list(combinations_with_replacement(range(len(ranges)), 2))
    ends = [np.array(x, np.int64) for x in zip(*product(*ranges), strict=True)]

    def program():
        tensors = [b.tensor(ends[0].shape, "i64") for _ in ranges]
        return [tensors[i] * tensors[j] for i, j in pairs]

    function = narrowing(offloaded(promised(b.to_mlir(program), ranges)), True)[1]
    for name in computes_in(function):
        function = apply_schedule(function, Schedule().select(name).peel_right().stage(align=8))
    layout = exported(function, target_of("upmem-rank"), tmp_path)
    expected = {f"result{n}": ends[i] * ends[j] for n, (i, j) in enumerate(pairs)}
    assert_same(run(layout, tmp_path, ends), expected)
    assert (tmp_path / "dpu.c").read_text().count("= mul_i64(") == len(ranges)
