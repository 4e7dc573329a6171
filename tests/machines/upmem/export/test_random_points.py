"""Exported points of a space give numpy's results, with the DMAs and transfers of the model."""

import random
from functools import partial

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i32, i64

from autosched import builder as b
from autosched.ir.analysis.expr import divisors
from autosched.ir.analysis.loops import UNROLL, loops_in, trips
from autosched.ir.dialect.cnm import BYTEWISE, RESIDENT
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import CONTROL_FLOW
from autosched.ir.dialect.effects import mark_argument
from autosched.machines.registry import machine_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.program_space import PROGRAM_CHOICES, ProgramSpace
from tests.handwritten import NUMPY, handwritten
from tests.harness import (
    assert_same,
    counted,
    lowered,
    offloaded,
    seeds,
    why_not_fit,
    with_counts,
)
from tests.machines.upmem.export.exported import (
    OPTIMIZED,
    QUICK,
    RACE_CHECKED,
    SANITIZED,
    exported,
    needs_compiler,
    run,
)
from tests.random_graphs import random_graph
from tests.random_programs import odd_program
from tests.random_queries import random_query, random_siblings
from tests.random_ragged import random_branches, random_rows, random_search
from tests.random_scans import random_scan
from tests.space.test_queries import SMALL_MEMORIES, large_lookup
from tests.spaces import config_of, points, scheduled

pytestmark = needs_compiler

TARGETS = [
    "tiny",
    {"base": "tiny", "dpu": {"memory": 2048, "scratchpad": 1024, "dma": {"align": 8, "max": 24}}},
    {"base": "tiny", "rank": {"count": 3}, "tasklet": {"count": 5}},
    {"base": "tiny", "dpu": {"count": 2}, "tasklet": {"count": 2}},
]


def with_random_forms(function, rng):
    """Return a copy in which some loops are unrolled, and some products are bytewise."""
    function = function.clone()
    for compute in computes_in(function).values():
        for loop in loops_in(compute):
            factor = rng.choice([n for n in divisors(trips(loop)) if n <= 5])
            loop.attributes[UNROLL] = IntegerAttr(factor, i64)
        for op in compute.walk():
            if isinstance(op, arith.MuliOp) and op.result.type == i32 and rng.random() < 0.5:
                op.attributes[BYTEWISE] = UnitAttr()
    return function


def check_point(program, seed, folder, flags=QUICK, target=None):
    rng = random.Random(seed)
    space = rng.choice(["default", {"min_occupancy": 0}])
    config = config_of(target=target or TARGETS[seed % len(TARGETS)], space=space)
    function = with_counts(offloaded(program.text), program.inputs)
    if seed % 4 == 2 and "tensor" in str(function.args[0].type):
        mark_argument(function, 0, RESIDENT, UnitAttr())
    space = ProgramSpace(function, config.machine, config.space)
    candidate = scheduled(space, function, points(space, 1, seed)[-1])
    varied = with_random_forms(candidate, rng)
    if rng.random() < 0.7 and why_not_fit(lowered(varied), config.target) is None:
        candidate = varied
    layout = exported(candidate, config.target, folder, flags)
    assert_same(run(layout, folder, program.inputs), program.outputs)
    return layout


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_random_programs(seed, tmp_path):
    check_point(odd_program(seed), seed, tmp_path, OPTIMIZED if seed % 8 == 7 else QUICK)


@pytest.mark.parametrize("seed", seeds(1 / 16))
def test_random_graphs(seed, tmp_path):
    check_point(random_graph(seed), seed, tmp_path, target=TARGETS[2 * (seed % 2)])


@pytest.mark.parametrize("seed", seeds(1 / 16))
@pytest.mark.parametrize("make", [random_query, random_siblings, large_lookup])
def test_random_queries(make, seed, tmp_path):
    program, config = make(seed), config_of(target=SMALL_MEMORIES)
    function = offloaded(program.text)
    space = ProgramSpace(function, config.machine, config.space)
    rewritten = max(
        space.first_points(on_host=False),
        key=lambda x: sum(bool(x.get(name)) for name in PROGRAM_CHOICES),
    )
    layout = exported(scheduled(space, function, rewritten), config.target, tmp_path, QUICK)
    assert_same(run(layout, tmp_path, program.inputs), program.outputs)


@pytest.mark.parametrize(
    ("groups", "stay"), [([[0], [1], []], 12), ([[0], [], [1]], 8), ([[], [1], [0]], None)]
)
def test_the_host_copies_only_the_rows_of_the_units_that_hold_padding(groups, stay, tmp_path):
    function = offloaded(b.to_mlir(lambda: b.sum(b.slice(b.tensor([15, 6], "i32"), [(2, 15)]), 1)))
    config = config_of(target=TARGETS[2])
    steps = Schedule().pad([16]).expand_dim(0, 2).expand_dim(1, 2).peel_right().arrange(groups)
    candidate = apply_schedule(function, steps.stage(align=8))
    layout = exported(candidate, config.target, tmp_path, SANITIZED)
    assert {part.elements for part in layout.in_place.values()} == (
        {stay, 6 * stay} if stay else set()
    )
    x = np.arange(90, dtype=np.int32).reshape(15, 6)
    assert_same(run(layout, tmp_path, [x]), {"result0": x[2:].sum(1, np.int32)})


@pytest.mark.parametrize("seed", seeds(1 / 48))
@pytest.mark.parametrize("name", sorted(set(NUMPY) - {"shift"}))
def test_handwritten_programs(name, seed, tmp_path):
    check_point(handwritten(name), seed, tmp_path, target=TARGETS[2 * (seed % 2)])


@pytest.mark.parametrize("seed", seeds(1 / 48, start=1001))
@pytest.mark.parametrize("flags", [SANITIZED, RACE_CHECKED], ids=["address", "thread"])
def test_the_sanitizers_find_nothing(flags, seed, tmp_path):
    program = random_graph(seed) if seed % 2 else odd_program(seed)
    check_point(program, seed, tmp_path, flags, TARGETS[2 * (seed % 2)])


@pytest.mark.parametrize("seed", [2 * seed for seed in seeds(1 / 8)])
def test_random_scans(seed, tmp_path):
    check_point(random_scan(seed, lengths=(64, 75, 300)), seed, tmp_path, target=TARGETS[0])


@pytest.mark.parametrize("seed", seeds(1 / 12))
@pytest.mark.parametrize("make", [random_search, partial(random_rows, count=300), random_branches])
def test_data_dependent_control_flow(make, seed, tmp_path):
    """The emulator's DMAs are those that the backend counts."""
    program = make(seed, rows=70)
    layout = check_point(program, seed, tmp_path, target=TARGETS[0])
    tallies = counted(layout.function, machine_of(layout.target), program.inputs).tallies
    assert all(op in tallies for op in CONTROL_FLOW.within(layout.function))
