"""The estimate, which builds no IR, prices a candidate as the model prices its lowered IR."""

import pytest

from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.backend_work import backend_work_of
from autosched.cost.estimate import estimated_cost, events_of
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from tests import random_loops, random_scans
from tests.harness import EXAMPLES, SEEDS, lowered, offloaded, seeds
from tests.random_graphs import random_graph
from tests.random_programs import odd_program
from tests.random_queries import random_query, random_siblings
from tests.random_ragged import random_rows, random_search
from tests.spaces import NO_FIXED_COSTS, config_of, points, price_of, scheduled

TARGETS = [
    {"base": "tiny", "costs": NO_FIXED_COSTS},
    {"base": "tiny", "dpu": {"memory": 8192, "scratchpad": 1536}, "costs": NO_FIXED_COSTS},
    {"base": "tiny", "rank": {"count": 3}, "tasklet": {"count": 5}},
    {"base": "upmem-v1a", "dpu": {"count": 3}, "costs": NO_FIXED_COSTS},
]


IRREGULAR = [
    pytest.param(make, seed, id=f"{make.__name__}-{seed}")
    for make, forms in (
        (random_scans.random_scan, len(random_scans.FORMS)),
        (random_loops.random_loop, len(random_loops.FORMS)),
        (random_rows, 2),
        (random_search, 2),
        (random_query, 1),
        (random_siblings, 1),
    )
    for seed in range(forms * -(-SEEDS // 8))
]
"""Scans, compactions, ragged loops, host loops, queries and siblings, each form at least once."""


def check(program, seed):
    config = config_of(
        target=TARGETS[seed % len(TARGETS)],
        space={"base": "hybrid" if seed % 4 == 1 else "default", "min_occupancy": 0},
    )
    function, model = offloaded(program.text), config.machine
    space = ProgramSpace(function, config.machine, config.space, is_executed=seed % 3 == 0)
    for point in points(space, 3, seed):
        price, phases = price_of(space, function, point)
        estimate = estimated_cost(space.plans(point), model)
        assert sum(estimate) == pytest.approx(price, rel=0.02), (point, estimate, phases)


@pytest.mark.parametrize("seed", seeds())
def test_on_random_ops_with_padding_and_split_reductions(seed):
    check(odd_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_on_random_graphs_with_fusion_and_tensors_that_stay(seed):
    check(random_graph(seed), seed)


@pytest.mark.parametrize(("make", "seed"), IRREGULAR)
def test_on_irregular_programs(make, seed):
    check(make(seed), seed)


@pytest.mark.parametrize(
    "name", ["softmax", "layer_norm", "histogram", "attention", "embedding_sum"]
)
def test_on_the_examples(name):
    config = load_config(EXAMPLES / f"{name}.yaml")
    function, model = load_workload(config).function, config.machine
    space = ProgramSpace(function, config.machine, config.space)
    for point in points(space, 2):
        estimate = estimated_cost(space.plans(point), model)
        assert sum(estimate) == pytest.approx(price_of(space, function, point)[0], rel=0.02), point


def test_the_backend_moves_about_the_bytes_that_are_estimated():
    config = config_of("ik,kj->ij", {"i": 48, "j": 32, "k": 256})
    function = load_workload(config).function
    space = ProgramSpace(function, config.machine, config.space)
    for point in points(space, 4):
        effort = backend_work_of(events_of(space.plans(point), config.machine))
        moved = Executable(lowered(scheduled(space, function, point))).bytes_moved
        assert effort.transferred_bytes + effort.staged_bytes == pytest.approx(moved, rel=0.2)


def test_on_totals_that_exceed_the_hosts_cache():
    workload = {"einsum": "ik,kj->ij", "sizes": {"i": 4096, "j": 2048, "k": 16}}
    config = load_config({"workload": workload})
    function, model = load_workload(config).function, config.machine
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    point = nearest(space.tree, {"i.leaves": 512, "j.leaves": 1, "k.leaves": 2})
    assert point["k.leaves"] == 2
    estimate = estimated_cost(space.plans(point), model)
    assert estimate.host_s == pytest.approx(price_of(space, function, point)[1]["host_s"])
