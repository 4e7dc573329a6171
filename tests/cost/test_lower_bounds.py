"""No bound of the exact search lies above the price that it stands for, in time or in energy."""

import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.compute_bound import ComputeBound, Neighbours
from autosched.space.program_space import ProgramSpace
from tests.cost.test_estimate import IRREGULAR, TARGETS
from tests.harness import EXAMPLES, offloaded, seeds
from tests.random_graphs import random_graph
from tests.random_programs import odd_program
from tests.spaces import NO_FIXED_COSTS, config_of, points

MOST_RANKED = 2000
ROUNDING = 1 + 1e-9
ALLOWED = [["split_reduction", "pad", "share", "fuse", "unroll"], ["pad", "narrow"]]


def check(function, config, seed, count=12):
    model = replace(config.machine, prices_energy=seed % 3 == 1 and config.machine.has_energy)
    settings = config.space.model_copy(update={"min_occupancy": 0})
    space = ProgramSpace(function, model, settings, is_executed=False)
    for point in points(space, count, seed):
        grouping = space.grouping_of(point)
        for part in space.parts(point):
            bound, plan = ComputeBound(part.space, model), part.plan(point)
            for is_multi_kernel in (False, True):
                check_placement(bound, plan, Neighbours(is_multi_kernel, grouping.staying(part)))
            check_kernel(part.space, bound, plan)


def check_kernel(space, bound, plan):
    ranked = list(islice(space.kernel_of(plan.summary.is_locked).ranked(plan), MOST_RANKED))
    assert [price for price, _ in ranked] == sorted(price for price, _ in ranked)
    own = (
        x for x, point in ranked if point is not None and point.items() <= plan.decisions.items()
    )
    # A kernel that comes later has a bound of at least the last one's.
    least = next(own) if len(ranked) < MOST_RANKED else next(own, ranked[-1][0])
    assert least * plan.launches <= bound.kernel_price(plan) * ROUNDING, plan.describe()


def check_placement(bound, plan, neighbours):
    price, factors = (
        bound.price(plan, neighbours) * ROUNDING,
        np.array([plan.placement.factors], int),
    )
    for level in range(1, len(plan.placement.factors)):
        (found,) = bound.of_placements(factors[:, :level], neighbours)
        assert found.total[0] <= price, (level, plan.describe())
    choice = bool(plan.sharing), plan.combining is not None, plan.summary.is_locked
    (found,) = (x for x in bound.of_placements(factors, neighbours) if x[:3] == choice)
    assert found.total[0] <= price, plan.describe()
    others = bound.kernel_price(plan) + bound.more_launches(plan.host)
    assert found.outside[0] + others <= price, plan.describe()


def config_for(seed):
    space = {"allow": ALLOWED[1]} if seed % 5 == 4 else "default"
    return config_of(target=TARGETS[seed % len(TARGETS)], space=space)


@pytest.mark.parametrize("seed", seeds())
def test_on_random_ops(seed):
    program = odd_program(seed)
    check(offloaded(program.text), config_for(seed), seed)


@pytest.mark.parametrize("seed", seeds(1 / 3))
def test_on_random_graphs(seed):
    check(offloaded(random_graph(seed).text), config_for(seed), seed, count=4)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_on_large_contractions(seed):
    generator = random.Random(seed)
    einsum = generator.choice(["ik,k->i", "ik,kj->ij", "bik,bjk->bij", "ikl,jlk->ji"])
    sizes = {c: generator.choice([6, 64, 96, 250, 1009]) for c in einsum if c.isalpha()}
    types = generator.choice([{"dtype": "i8", "accumulate": "i32"}, {"dtype": "f32"}, {}])
    config = config_of(einsum, sizes, {"base": "upmem-dimm", "costs": NO_FIXED_COSTS}, **types)
    check(load_workload(config).function, config, seed, count=30)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_on_the_examples(path):
    config = load_config(path)
    check(load_workload(config).function, config, 0, count=3)


@pytest.mark.parametrize(("make", "seed"), IRREGULAR)
def test_on_irregular_programs(make, seed):
    check(offloaded(make(seed).text), config_for(seed), seed, count=4)
