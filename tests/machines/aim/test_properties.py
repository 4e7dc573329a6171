"""Random contractions under random points of the space, on small chips with odd sizes."""

import json
import random
from dataclasses import astuple, replace

import ml_dtypes
import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.estimate import estimated_cost, estimated_price, events_of
from autosched.machines.aim.constants import Timing
from autosched.machines.aim.cost.bounds import mapping_bound, placement_bound
from autosched.machines.aim.cost.energy import joules_of
from autosched.machines.aim.export.emulation import emulate
from autosched.machines.aim.export.trace import clock_after
from autosched.machines.aim.layout.code import Stretch, activity_in, cycles_of
from autosched.machines.aim.space.kernel_space import kernel_of
from autosched.space.plan import Plan
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import points_of
from autosched.store.trial import MEASURES
from autosched.targets.events import Launch
from tests.harness import lowered, seeds
from tests.spaces import points, scheduled

BF16 = np.dtype(ml_dtypes.bfloat16)
EINSUMS = (
    *("mk,k->m", "k,km->m", "bmk,bk->bm", "mk,vk->vm", "bmk,bvk->bvm", "bvk,bkm->bvm"),
    *("k,k->", "mkl,lk->m", "amk,vk->mva", "bk,bk->b", "mk,vk->mv"),
)


def random_target(rng):
    lanes = rng.choice([2, 4, 16])
    bank = {"count": rng.randint(1, lanes), "lanes": lanes, "accumulators": rng.choice([1, 2, 5])}
    bank["row"] = 2 * lanes * rng.choice([3, 8, 12])
    costs = {name: rng.randint(0, 40) for name in Timing._fields if rng.random() < 0.2}
    return {"base": "aim", "channel": {"count": rng.randint(1, 9)}, "bank": bank, "costs": costs}


def random_config(seed):
    rng = random.Random(seed)
    einsum = EINSUMS[seed % len(EINSUMS)]
    bank = (target := random_target(rng))["bank"]
    most = {"k": min(30 * bank["lanes"], 150), "m": min(12 * bank["count"], 70), "b": 7}
    sizes = {c: rng.randint(1, most.get(c, 4)) for c in sorted({*einsum} - {*",->"})}
    resident = rng.choice([[], ["arg0"], ["arg1"]])
    workload = {"einsum": einsum, "sizes": sizes, "dtype": "bf16", "resident": resident}
    return {"workload": workload, "target": target, "space": {"min_occupancy": 0}}


def random_points(given, count, seed):
    config = load_config(given)
    function = load_workload(config).function
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    return config.machine, function, space, points(space, count, seed)[1:]


@pytest.mark.parametrize("seed", seeds(0.5))
def test_the_exported_trace_computes_the_contraction_in_the_cycles_and_joules_of_its_price(
    seed, tmp_path
):
    given = random_config(seed)
    machine, function, space, (*_, point) = random_points(given, 1, seed)
    autosched.export(given, tmp_path, schedule=space.candidate(point)[1], check=True)

    layout = machine.fit(lowered(scheduled(space, function, point)))
    kernel_s, text = machine.total(layout.call).kernel_s, (tmp_path / "call.trace").read_text()
    clock, launches = (
        clock_after(text, Timing.of(machine.values)),
        [x for x in layout.call if isinstance(x, Launch)],
    )
    assert clock.cycles == pytest.approx(kernel_s * 2e9)
    joules = joules_of(clock.activity, machine.chip, machine.values)
    assert joules == pytest.approx(machine.energy(launches).activity_j, rel=1e-9, abs=0)

    # Sums of these numbers are exact in bf16, so numpy must agree to the last bit.
    generator, einsum = np.random.default_rng(seed), given["workload"]["einsum"]
    inputs = [generator.integers(-1, 2, x.type.get_shape()) for x in function.args]
    (found,) = emulate(tmp_path, layout, True, [[x.astype(BF16) for x in inputs]])
    np.testing.assert_array_equal(found["result0"].astype(int), np.einsum(einsum, *inputs))
    assert json.loads((tmp_path / "layout.json").read_text())["call"][-1]["do"] == "read"


@pytest.mark.parametrize("seed", seeds(0.5, start=1000))
def test_the_estimate_is_the_price_of_the_lowered_ir(seed):
    machine, function, space, drawn = random_points(random_config(seed), 3, seed)
    for point in drawn:
        layout = machine.fit(lowered(scheduled(space, function, point)))
        estimate = estimated_cost(space.plans(point), machine)
        assert [*estimate] == pytest.approx([*machine.total(layout.call)]), point
        energy = machine.energy(events_of(space.plans(point), machine))
        assert [*energy] == pytest.approx([*machine.energy(layout.call)], rel=1e-6, abs=0), point


@pytest.mark.parametrize("seed", seeds(0.5, start=2000))
def test_no_bound_exceeds_the_cycles_or_the_activity(seed):
    machine, _, space, drawn = random_points(random_config(seed), 20, seed)
    timing = Timing.of(machine.values)
    for plan in (x for point in drawn for x in space.plans(point) if isinstance(x, Plan)):
        kernel = kernel_of(plan)
        bounds = placement_bound(kernel.problem, kernel.chip, timing), mapping_bound(kernel, timing)
        stretch = Stretch.alone(kernel)
        for cycles, activity in bounds:
            assert 0 < cycles <= cycles_of(stretch, timing), kernel
            counts = zip(astuple(activity), astuple(activity_in(stretch, timing)), strict=True)
            assert all(least <= own for least, own in counts), kernel


@pytest.mark.parametrize("seed", seeds(0.05, start=4))
@pytest.mark.parametrize("objective", ["device", "energy"])
def test_the_exact_search_finds_the_least_of_all_points(objective, seed, tmp_path):
    given = random_config(seed) | {"objective": objective}
    given["workload"]["sizes"] = {c: min(n, 30) for c, n in given["workload"]["sizes"].items()}
    given["target"] |= {"channel": {"count": 3}}
    given["target"]["bank"]["count"] = 2
    machine, _, space, _ = random_points(given, 0, seed)
    machine = replace(machine, prices_energy=objective == "energy")
    least = min(estimated_price(space.plans(x), machine) for x in points_of(space.tree))
    summary = autosched.tune(given, out=tmp_path, report=False).summary
    assert summary["optimal"] and summary["best"][MEASURES[objective][0]] == pytest.approx(
        least, rel=1e-6, abs=0
    )
