"""The exact search finds what trying every point finds, and more machine never does worse."""

import random
from dataclasses import replace
from itertools import count, islice

import pytest

import autosched
from autosched import builder as b
from autosched.config.workload import load_workload
from autosched.objectives.base import Estimate
from autosched.objectives.registry import objective_of
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.search.model_based import ModelBasedSampler
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import points_of
from tests.harness import offloaded, seeds
from tests.random_programs import random_program
from tests.spaces import NO_FIXED_COSTS, config_of

SMALL = {"base": "tiny", "rank": {"count": 2}, "dpu": {"count": 2}, "tasklet": {"count": 2}}
GEMV = {"einsum": "ik,k->i", "dtype": "i8", "accumulate": "i32", "resident": ["arg0"]}
MOST_POINTS = 2500


def space_of(function, config):
    settings = config.space.model_copy(update={"min_occupancy": 0})
    return ProgramSpace(function, objective_of(config).machine, settings, is_executed=False)


def search(function, config, seconds=60):
    """Return the space, the estimate of a point, and the optimum."""
    space, objective = space_of(function, config), objective_of(config)

    def estimate(point):
        return objective.estimate(space.plans(point)).times[0]

    return space, estimate, optimum_of(space, objective.machine, Effort(seconds))


def best_time(config):
    _, estimate, optimum = search(load_workload(config).function, config)
    assert optimum.is_proved
    return estimate(optimum.points[0])


def random_space(seed, config, extents, sizes):
    """Draw programs until the size of one's space lies in a range."""
    drawn = (offloaded(random_program(n, extents=extents).text) for n in count(1000 * seed))
    return next(function for function in drawn if space_of(function, config).tree.size in sizes)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_on_random_ops_it_reaches_the_least_of_all_points(seed):
    config = config_of(target=SMALL | {"costs": NO_FIXED_COSTS})
    config = replace(config, objective="energy" if seed % 2 else "device")
    function = random_space(seed, config, (1, 2, 3, 4, 6), range(100, MOST_POINTS))
    space, estimate, optimum = search(function, config)
    assert optimum.is_proved
    least = min(map(estimate, points_of(space.tree)))
    assert [estimate(optimum.points[0]), optimum.lower_bound] == pytest.approx(
        [least] * 2, rel=1e-8
    )


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_in_a_large_space_no_sampled_point_is_faster(seed):
    """The sampler evolves its points towards the best, which uniform samples would not reach."""
    config = config_of(target={"base": "tiny", "rank": {"count": 3}, "costs": NO_FIXED_COSTS})
    function = random_space(seed, config, (7, 12, 16, 30), range(10_000, 1 << 62))
    space, estimate, optimum = search(function, config)
    sampler = ModelBasedSampler(space.tree, lambda x: Estimate((estimate(x),), {}), seed, noise=0)
    assert optimum.is_proved
    assert optimum.lower_bound <= estimate(sampler.choose()) * (1 + 1e-8)


def relu_of_product():
    return b.maximum(b.tensor([4, 2], "i32") @ b.tensor([2], "i32"), 0)


def centred():
    a = b.tensor([2, 3], "i32")
    return a - b.sum(a, 0)


@pytest.mark.parametrize("allow", [["fuse", "share"], ["pad", "split_reduction"]])
@pytest.mark.parametrize("program", [relu_of_product, centred])
def test_several_ops_reach_the_least_of_all_points(program, allow):
    target = SMALL | {"rank": {"count": 1}, "dpu": {"count": 1}, "costs": NO_FIXED_COSTS}
    config = config_of(target=target, space={"allow": allow})
    function = offloaded(b.to_mlir(program))
    space, estimate, optimum = search(function, config)
    times = list(map(estimate, islice(points_of(space.tree), MOST_POINTS)))
    assert len(times) == space.tree.size > 20
    assert optimum.is_proved
    assert estimate(optimum.points[0]) == pytest.approx(min(times), rel=1e-8)


def test_several_ops_reach_the_least_energy_though_they_share_their_ranks():
    target = SMALL | {"dpu": {"count": 1}, "tasklet": {"count": 1}, "costs": NO_FIXED_COSTS}
    config = replace(config_of(target=target, space={"allow": ["fuse"]}), objective="energy")
    space, estimate, optimum = search(offloaded(b.to_mlir(centred)), config)
    assert optimum.is_proved and space.tree.size > 10
    least = min(map(estimate, points_of(space.tree)))
    assert estimate(optimum.points[0]) == pytest.approx(least, rel=1e-8)


def test_it_agrees_with_lowering_every_point(tmp_path):
    workload = {"einsum": "ik,k->i", "sizes": {"i": 3, "k": 4}}
    target = SMALL | {"rank": {"count": 1}, "costs": NO_FIXED_COSTS}
    config = {"workload": workload, "target": target, "objective": "device", "verify": False}
    exact = autosched.tune(config, out=tmp_path / "exact").summary
    search = {"sampler": "exhaustive", "trials": 10_000}
    listed = autosched.tune(config | {"search": search}, out=tmp_path / "all").summary
    assert listed["trials"]["measured"] == listed["space_size"] > 4 * exact["trials"]["measured"]
    assert exact["best"]["device_s"] == pytest.approx(listed["best"]["device_s"], rel=1e-9)
    assert (exact["optimal"], listed["optimal"]) == (True, True)


def test_with_too_little_effort_it_gives_the_gap():
    config = config_of("ik,kj->ij", {"i": 1000, "j": 3000, "k": 768}, "upmem-server", dtype="f32")
    _, estimate, optimum = search(load_workload(config).function, config, seconds=0)
    assert not optimum.is_proved
    assert optimum.lower_bound < best_time(config) <= estimate(optimum.points[0])


@pytest.mark.parametrize("seed", seeds(1 / 6))
def test_more_of_any_resource_is_never_slower(seed):
    generator = random.Random(seed)
    einsum = generator.choice(["ik,k->i", "ik,kj->ij", "bik,bk->bi", "i,i->"])
    sizes = {c: generator.choice([48, 100, 256, 1009]) for c in einsum if c.isalpha()}
    amounts = {
        ("rank", "count"): generator.randint(1, 6),
        ("dpu", "count"): generator.randint(2, 40),
        ("tasklet", "count"): generator.randint(1, 16),
        ("dpu", "scratchpad"): generator.choice([24, 32, 64]) << 10,
        ("dpu", "memory"): generator.choice([1, 8]) << 20,
    }

    def time_with(more):
        target = {"base": "upmem-server"}
        for (level, key), amount in amounts.items():
            grown = amount + max(amount // 8, 1) if (level, key) == more else amount
            target.setdefault(level, {})[key] = grown
        return best_time(config_of(einsum, sizes, target, dtype="i8", accumulate="i32"))

    before = time_with(None)
    for resource in amounts:
        assert time_with(resource) <= before * (1 + 1e-8), resource


def test_a_larger_server_and_one_with_faulty_units():
    def time_on(ranks, tasklets, **dpu):
        target = {"base": "upmem-server", "rank": {"count": ranks}, "dpu": dpu}
        target["tasklet"] = {"count": tasklets}
        return best_time(config_of(sizes={"i": 1 << 17, "k": 1 << 15}, target=target, **GEMV))

    assert time_on(40, 24) < time_on(40, 24, usable=2300) < time_on(32, 16)
