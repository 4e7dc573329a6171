"""What stays on the host is fused, and `host_only_s` is the best that the host can do."""

import random

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.config.workload import load_workload
from autosched.cost.estimate import estimated_cost
from autosched.cost.host_only import best_on_host
from autosched.cost.program_bound import bound, works_of
from autosched.ir.dialect.compute import computes_in
from autosched.objectives.device import DeviceTime
from autosched.objectives.wall import WallTime
from autosched.partition.cutting import cuts_of
from autosched.partition.partition import host_only_time_of, partition
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.space import host_runs
from autosched.space.fusion import span_name
from autosched.space.program_space import ProgramSpace
from tests.harness import assert_same, execute, lay_out, lowered, offloaded, seeds
from tests.random_graphs import random_graph
from tests.random_programs import Program
from tests.spaces import config_of, points, price_of, scheduled

HYBRID = config_of(space={"base": "hybrid", "min_occupancy": 0})
MACHINE = HYBRID.machine


def narrow_layers(seed, layers=2):
    """Layers with narrow weights, constants and epilogues, and what numpy makes of them."""
    rng, generator, inputs = random.Random(seed), np.random.default_rng(seed), []

    def given(*shape):
        inputs.append(generator.integers(-4, 5, shape).astype("i1"))
        return b.cast(b.tensor(shape, "i8"), "i32"), inputs[-1].astype("i4")

    def build():
        x, v = given(rng.choice([1, 3]), 4)
        for _ in range(layers):
            weights, w = given(4, 4)
            if rng.random() < 0.5:
                weights, w = weights - b.full([4, 4], 2, "i32"), w - 2
            x, v = b.einsum("ik,jk->ij", x, weights), v @ w.T
            if rng.random() < 0.5:
                x, v = x * x - b.max(x, 1, True), v * v - v.max(1, keepdims=True)
            x, v = b.cast(b.cast(x, "i8"), "i32"), v.astype("i1").astype("i4")
        outputs["result0"] = v
        return x

    outputs = {}
    return Program(b.to_mlir(build), inputs, outputs)


PROGRAMS = [
    *(pytest.param(random_graph(seed, 4), id=f"graph-{seed}") for seed in seeds(1 / 2)),
    *(pytest.param(narrow_layers(seed, 1), id=f"layers-{seed}") for seed in seeds(1 / 8)),
]


def price(function):
    return MACHINE.total(lay_out(lowered(function), MACHINE.target).call).seconds


def time_of(program):
    return best_on_host(offloaded(b.to_mlir(program)), MACHINE.values)[1]


@pytest.mark.parametrize("seed", seeds(2))
def test_the_fused_program_is_right_at_the_price_that_was_foreseen(seed):
    program = random_graph(seed, 6) if seed % 4 else narrow_layers(seed)
    function = offloaded(program.text)
    schedule, seconds = best_on_host(function, MACHINE.values)
    fused = apply_schedule(function, Schedule.parse(str(schedule)))
    assert_same(execute(fused, program.inputs), program.outputs)
    assert price(fused) == pytest.approx(seconds)
    assert seconds <= price(apply_schedule(function, Schedule().on_host())) * (1 + 1e-9)
    assert bound(works_of(function, MACHINE), MACHINE) <= seconds * (1 + 1e-9)


@pytest.mark.parametrize("most", [32, 2], ids=["small", "large"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_hybrid_points_are_right_and_chosen_against_the_same_prices(program, most, monkeypatch):
    monkeypatch.setattr(host_runs, "MOST_IN_ALL_RUNS", most)
    function = offloaded(program.text)
    space = ProgramSpace(function, MACHINE, HYBRID.space, is_executed=False)
    alone = best_on_host(function, MACHINE.values)[1]
    optimum = optimum_of(space, MACHINE, Effort(0.02))
    for point in (optimum.points[0], *points(space, 2)[-2:]):
        assert_same(execute(scheduled(space, function, point), program.inputs), program.outputs)
        estimate = estimated_cost(space.plans(point), MACHINE).seconds
        assert estimate == pytest.approx(price_of(space, function, point)[0], rel=0.02)
        assert optimum.lower_bound <= estimate * (1 + 1e-9)
    if most > 2:
        on_host = [estimated_cost(space.plans(x), MACHINE).seconds for x in space.points_on_host()]
        assert min(on_host) == pytest.approx(alone)
        assert estimated_cost(space.plans(optimum.points[0]), MACHINE).seconds <= alone * (1 + 1e-9)


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_a_cut_program_has_one_time_on_the_host_and_its_tasks_reach_it(seed):
    program = random_graph(seed, 16) if seed % 2 else narrow_layers(seed, 4)
    function = offloaded(program.text)
    cut = partition(function, 0, HYBRID.space, DeviceTime(MACHINE))
    other = config_of(target={"base": "tiny", "dpu": {"count": 1}}, space="cinnamon")
    uncut = WallTime(other.machine)
    uncut.is_additive = False
    seconds = host_only_time_of(cut, 0, MACHINE.values)
    assert (
        host_only_time_of(partition(function, 0, other.space, uncut), 0, MACHINE.values) == seconds
    )
    schedule = Schedule()
    for task in [cut.whole] if cut.whole else cut.tasks:
        best = min(
            task.space.points_on_host(),
            key=lambda x, task=task: estimated_cost(task.space.plans(x), MACHINE).seconds,
        )
        schedule += task.in_program(task.space.candidate(best)[1])
    fused = apply_schedule(function, schedule)
    assert price(fused) == pytest.approx(seconds)
    assert_same(execute(fused, program.inputs), program.outputs)


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_cutting_a_model_parts_no_weights_from_their_product(seed):
    function = offloaded(narrow_layers(seed, 6).text)
    cut = partition(function, 0, HYBRID.space, DeviceTime(MACHINE))
    whole = best_on_host(function, MACHINE.values)[1]
    assert host_only_time_of(cut, 0, MACHINE.values) == pytest.approx(whole, rel=1e-3)


def test_a_stored_run_keeps_the_cuts_that_its_trials_belong_to():
    function, objective = offloaded(narrow_layers(0, 4).text), DeviceTime(MACHINE)
    names = {compute: name for name, compute in computes_in(function).items()}
    stored = {span_name([names[x] for x in piece]) for piece in cuts_of(function, 1)[0]}
    new, old = (partition(function, 0, HYBRID.space, objective, x) for x in (set(), stored))
    assert {task.name for task in old.tasks} <= stored
    assert not {task.name for task in new.tasks} <= stored
    assert host_only_time_of(old, 0, MACHINE.values) == host_only_time_of(new, 0, MACHINE.values)


def test_a_product_costs_the_same_however_it_is_written():
    def operands():
        return (b.cast(b.tensor(shape, "i8"), "i32") for shape in ([4096, 8192], [8192]))

    def spelled_out():
        w, x = operands()
        return b.sum(w * x, 1)

    einsum = config_of("ik,k->i", {"i": 4096, "k": 8192}, dtype="i8", accumulate="i32")
    seconds = best_on_host(load_workload(einsum).function, MACHINE.values)[1]
    assert time_of(spelled_out) == pytest.approx(seconds)
    assert time_of(lambda: b.einsum("ik,k->i", *operands())) == pytest.approx(seconds)


@pytest.mark.parametrize("rows", [1, 4])
def test_dequantized_weights_and_an_epilogue_write_no_array(rows):
    def layer():
        w = (b.cast(b.tensor([512, 256], "i8"), "f32") - 3) * b.tensor([256], "f32")
        y = b.einsum("ik,jk->ij", b.tensor([rows, 256], "f32"), w)
        return b.tanh(y + b.tensor([512], "f32"))

    function = offloaded(b.to_mlir(layer))
    fused = apply_schedule(function, best_on_host(function, MACHINE.values)[0])
    assert len(computes_in(fused)) == sum(op.name == "memref.alloc" for op in fused.walk()) == 1


def test_an_epilogue_that_starts_from_a_copy_is_fused():
    function = offloaded("""
        func.func @f(%w: tensor<4x8xi32>, %x: tensor<8xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
          %zeros = arith.constant dense<0> : tensor<4xi32>
          %s = linalg.matvec ins(%w, %x : tensor<4x8xi32>, tensor<8xi32>) outs(%zeros : tensor<4xi32>) -> tensor<4xi32>
          %y = linalg.add ins(%s, %b : tensor<4xi32>, tensor<4xi32>) outs(%s : tensor<4xi32>) -> tensor<4xi32>
          return %y : tensor<4xi32>
        }""")
    schedule, seconds = best_on_host(function, MACHINE.values)
    fused = apply_schedule(function, schedule)
    assert len(computes_in(fused)) == 1 and price(fused) == pytest.approx(seconds)
    w, x, bias = np.arange(32, dtype="i4").reshape(4, 8), np.arange(8, dtype="i4"), np.ones(4, "i4")
    assert_same(execute(fused, [w, x, bias]), {"result0": w @ x + bias})


def test_a_slow_function_is_not_repeated_for_each_row():
    function = offloaded(
        b.to_mlir(lambda: b.tensor([64, 32], "f32") @ b.exp(b.tensor([32], "f32")))
    )
    assert "recompute" not in str(best_on_host(function, MACHINE.values)[0])


@pytest.mark.parametrize("sampler", ["auto", "random"])
def test_a_run_reports_one_time_for_the_host_and_hybrid_reaches_it(tmp_path, sampler):
    (tmp_path / "p.mlir").write_text(narrow_layers(1).text)
    config = {"workload": {"file": str(tmp_path / "p.mlir")}, "target": "tiny"}
    config |= {"objective": "device", "search": {"sampler": sampler, "trials": 1}}
    device, hybrid = (
        autosched.tune(config | {"space": space}, out=tmp_path / space, report=False).summary
        for space in ("cinnamon", "hybrid")
    )
    assert device["host_only_s"] == pytest.approx(hybrid["host_only_s"])
    assert hybrid["best"]["device_s"] == pytest.approx(hybrid["host_only_s"])
    assert sum(x["device_s"] for x in hybrid["layers"]) == pytest.approx(hybrid["host_only_s"])
    assert hybrid["best"]["verified"]


@pytest.mark.parametrize("shape", [(8, 24), (24, 8), (4, 48)])
def test_weights_with_a_scale_for_each_group_are_not_stored_as_floats(shape):
    generator = np.random.default_rng(0)
    w, s = generator.integers(-9, 9, (8, 6, 4), np.int8), generator.random((8, 6, 1), np.float32)
    x = generator.random(shape[1], np.float32)

    def build():
        weights = b.cast(b.tensor(w.shape, "i8"), "f32") * b.tensor(s.shape, "f32")
        return b.reshape(weights, shape) @ b.tensor(x.shape, "f32")

    function = offloaded(b.to_mlir(build))
    steps, seconds = best_on_host(function, MACHINE.values)
    fused = apply_schedule(function, steps)
    assert len(computes_in(fused)) == 1 and price(fused) == pytest.approx(seconds)
    assert_same(execute(fused, [w, s, x]), {"result0": (w * s).reshape(shape) @ x})
