"""Leaves that share an output, and update it under locks: steps, spaces, prices and exported C."""

import random

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.compute_bound import ComputeBound, Neighbours
from autosched.cost.estimate import estimated_cost
from autosched.errors import InputError, ScheduleError
from autosched.ir.analysis.expr import divisors
from autosched.ir.analysis.loops import loops_in, trips
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.text.mlir import print_op, verify
from autosched.lowering.to_loops import lower_to_loops
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import points_of, walk
from tests.cost.test_estimate import TARGETS
from tests.cost.test_lower_bounds import check_kernel, check_placement
from tests.handwritten import handwritten
from tests.harness import EXAMPLES, assert_same, execute, lowered, offloaded, reparsed, seeds
from tests.machines.upmem.export.exported import (
    OPTIMIZED,
    RACE_CHECKED,
    exported,
    needs_compiler,
    run,
)
from tests.random_bins import random_bins
from tests.random_programs import Program, random_walk
from tests.search.test_exact import search
from tests.spaces import NO_FIXED_COSTS, config_of, price_of, scheduled

S = Schedule()
LOCKED = S.pad([104]).split_reduction(0, 8, 4, locked=True)


def locked_points(space, seed, count):
    """Return random points in which some compute has locks."""
    rng, found = random.Random(seed), []

    def choose(name, options, _):
        is_wanted = name.endswith("lock") and True in options
        return options.index(True) if is_wanted else rng.randrange(len(options))

    for _ in range(100 * count):
        point = walk(space.tree, choose)
        if any(plan.summary.is_locked for plan in space.plans(point)):
            found.append(point)
        if len(found) == count:
            break
    assert found
    return found


def space_of(program, target):
    config = config_of(target=target, space={"min_occupancy": 0})
    function = offloaded(program.text)
    return ProgramSpace(function, config.machine, config.space, is_executed=False), function, config


def gemv(seed):
    """A script may lock any reduction, though the search locks only those that data indexes."""
    a, x = (np.random.default_rng(seed).integers(-9, 9, n, np.int32) for n in ((3, 8), 8))
    text = b.to_mlir(lambda: b.tensor([3, 8], "i32") @ b.tensor([8], "i32"))
    return Program(text, [a, x], {"result0": a @ x})


@pytest.mark.parametrize("seed", seeds(1 / 6))
def test_any_steps_after_locking_keep_the_result(seed):
    program = random_bins(seed, (4, 6, 8)) if seed % 4 else gemv(seed)
    function, rng = offloaded(program.text), random.Random(seed)
    (compute,) = computes_in(function).values()
    factor = rng.choice(divisors(trips(loops_in(compute)[0]))[1:])
    step = S.split_reduction(0, factor, rng.choice(divisors(factor)[1:]), locked=True)
    function = start = apply_schedule(function, step)
    assert_same(execute(start, program.inputs), program.outputs)
    for step, function in random_walk(seed, start, attempts=16):
        print(step)
        verify(function)
        assert_same(execute(reparsed(function), program.inputs), program.outputs)
    assert_same(evaluate(function, program.inputs).outputs, program.outputs)
    assert_same(execute(apply_schedule(function, S.on_host()), program.inputs), program.outputs)
    loops = lowered(function)
    assert_same(execute(offloaded(print_op(loops)), program.inputs), program.outputs)
    lower_to_loops(loops)
    assert_same(execute(offloaded(print_op(loops)), program.inputs), program.outputs)


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_points_with_locks_are_right_priced_and_bounded(seed):
    program = random_bins(seed)
    space, function, config = space_of(program, TARGETS[seed % len(TARGETS)])
    for point in locked_points(space, seed, 2):
        print(point)
        assert_same(execute(scheduled(space, function, point), program.inputs), program.outputs)
        estimate = estimated_cost(space.plans(point), config.machine)
        assert sum(estimate) == pytest.approx(price_of(space, function, point)[0], rel=0.02)
        (part,) = space.parts(point)
        bound, plan = ComputeBound(part.space, config.machine), part.plan(point)
        check_placement(bound, plan, Neighbours())
        check_kernel(part.space, bound, plan)


@needs_compiler
@pytest.mark.parametrize("seed", seeds(1 / 12, start=100))
def test_the_exported_c_is_right_and_has_no_race(seed, tmp_path):
    program = random_bins(seed)
    space, function, config = space_of(program, TARGETS[0])
    candidate = scheduled(space, function, *locked_points(space, seed, 1))
    layout = exported(candidate, config.target, tmp_path, RACE_CHECKED if seed % 3 else OPTIMIZED)
    assert "mutex_pool_lock" in (tmp_path / "dpu.c").read_text()
    assert_same(run(layout, tmp_path, program.inputs), program.outputs)


def test_the_exact_search_finds_the_least_of_all_points():
    target = {"base": "tiny", "dpu": {"count": 2}, "costs": NO_FIXED_COSTS}
    space, estimate, optimum = search(
        offloaded(handwritten("histogram").text), config_of(target=target)
    )
    everything = list(points_of(space.tree))
    assert optimum.is_proved and {point["lock"] for point in everything} == {False, True}
    assert estimate(optimum.points[0]) == pytest.approx(min(map(estimate, everything)))


def histogram(bins, **costs):
    workload = {"python": f"{EXAMPLES}/programs.py:histogram", "sizes": {"n": 1 << 20, "b": bins}}
    target = {"base": "upmem-rank", "dpu": {"count": 4}, "costs": costs}
    return {"workload": workload | {"dtype": "i32"}, "target": target, "objective": "device"}


@pytest.mark.parametrize(
    ("bins", "costs", "is_locked"),
    [(4096, {}, True), (64, {}, False), (1024, {"lock_conflicts": 1}, False)],
    ids=["many bins", "few bins", "equal keys"],
)
def test_the_search_shares_bins_where_that_pays(tmp_path, bins, costs, is_locked):
    config = histogram(bins, **costs) | {"verify": False}
    result = autosched.tune(config, out=tmp_path, trials=2, report=False)
    (compute,) = result.description["computes"].values()
    assert compute.get("locked", False) == is_locked
    assert not is_locked or compute["units"]["tasklet"] >= 11


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        (S.split_reduction(0, 101, locked=True), "`locked` needs `combine`"),
        (LOCKED.swap_dims(0, 1), "must stay the last dimensions"),
        (LOCKED.merge_dims(0), "must stay the last dimensions"),
        (LOCKED.stage_elements(), "must stage it together"),
        (LOCKED.pad([2, 5, 13]), "take this step before `locked`"),
    ],
)
def test_a_step_that_would_lose_updates_is_refused(schedule, reason):
    with pytest.raises(ScheduleError, match=reason):
        apply_schedule(offloaded(handwritten("histogram").text), schedule)


@pytest.mark.parametrize("form", [lambda function: function, lowered], ids=["compute", "launch"])
@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("arith.addi", "arith.subi", "may only accumulate"), (" {cnm.shared}", "", "together")],
)
def test_a_written_program_that_would_lose_updates_is_refused(form, old, new, reason):
    function = apply_schedule(offloaded(handwritten("histogram").text), LOCKED.stage())
    with pytest.raises(InputError, match=reason):
        offloaded(print_op(form(function)).replace(old, new))


def test_a_program_with_locks_is_tuned_again():
    program = handwritten("histogram")
    function = apply_schedule(offloaded(program.text), LOCKED.stage())
    config = config_of(space={"min_occupancy": 0})
    space = ProgramSpace(function, config.machine, config.space)
    candidate = scheduled(space, function, space.baseline())
    assert not any(map(shared_outputs, computes_in(candidate).values()))
    assert_same(execute(candidate, program.inputs), program.outputs)


@pytest.mark.parametrize(
    ("elements", "dpus", "measured_ms"),
    [(1 << 20, 4, 72.9), (1 << 20, 16, 18.3), (1 << 19, 64, 2.41)],
)
def test_one_lock_is_priced_near_prims_measured_kernel(elements, dpus, measured_ms):
    """HST-L has 256 bins under one lock. The VIA Research Group at KAIST timed it (MIT)."""
    workload = {"python": f"{EXAMPLES}/prim/kernels.py:histogram", "dtype": "i32"}
    workload["sizes"] = {"n": elements, "b": 256}
    target = {"base": "upmem-rank", "costs": {"lock_conflicts": 1}}
    config = load_config({"workload": workload, "target": target})
    schedule = S.select("op1").recompute("op0").split_reduction("n", 16 * dpus, 16, locked=True)
    schedule = schedule.tile("n", 256).stage("n.tile", 8)
    function = apply_schedule(load_workload(config).function, schedule)
    kernel_s = config.machine.total(config.machine.fit(lowered(function)).call).kernel_s
    assert 0.8 < 1e3 * kernel_s / measured_ms < 1.1


@pytest.mark.parametrize(("rows", "fits"), [(1 << 14, True), (1 << 16, False)])
def test_the_range_of_a_shared_count_takes_in_all_of_its_leaves(rows, fits):
    def squared_counts():
        keys, ones = b.tensor([rows], "i32"), b.full([rows], 1, "i64")
        counts = b.scatter(b.full([2], 0, "i64"), keys, ones, 0, "add")
        return counts * counts

    function = offloaded(b.to_mlir(squared_counts))
    steps = S.select("op0").split_reduction(0, 16, 16, locked=True).select("op1").narrow_products()
    if fits:
        outputs = execute(apply_schedule(function, steps), [np.ones(rows, np.int32)])
        assert outputs["result0"].tolist() == [0, rows**2]
    else:
        with pytest.raises(ScheduleError, match="no i64 product is known to fit"):
            apply_schedule(function, steps)
