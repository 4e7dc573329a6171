"""Every point of a space is legal, fits its target and computes the right result."""

import random
from dataclasses import replace

import pytest

from autosched.ir.dialect import cnm
from autosched.ir.text.mlir import print_op
from autosched.search.sampling import Points
from autosched.space.program_space import EmptySpace, ProgramSpace
from autosched.targets.occupancy import occupancy
from tests.handwritten import NUMPY, handwritten
from tests.harness import lowered, offloaded, seeds, why_not_fit
from tests.random_graphs import random_graph
from tests.random_programs import odd_program, random_program
from tests.spaces import check_points, config_of, points, scheduled, space_of

TARGETS = [
    "tiny",
    {"base": "tiny", "dpu": {"memory": 2048, "scratchpad": 1024}},
    {"base": "tiny", "rank": {"count": 3}, "tasklet": {"count": 5}},
    {"hierarchy": [{"name": "bank", "count": 6}, {"name": "core", "count": 2, "memory": "8KiB"}]},
    {
        "hierarchy": [
            {"name": "vault", "count": 2, "memory": "1MiB"},
            {"name": "core", "count": 3, "scratchpad": 1024, "dma": {"align": 16}},
            {"name": "thread", "count": 2},
        ]
    },
]


@pytest.mark.parametrize("seed", seeds())
def test_points_of_random_programs_fit_and_are_right(seed):
    space = random.Random(seed).choice(
        ["default", "default", "pow2", "cinnamon", {"min_occupancy": 0}]
    )
    program = odd_program(seed)
    check_points(program, config_of(target=TARGETS[seed % len(TARGETS)], space=space), seed)


@pytest.mark.parametrize("target", [TARGETS[0], *TARGETS[2:]])
@pytest.mark.parametrize("name", sorted(set(NUMPY) - {"shift"}))
def test_points_of_handwritten_programs_fit_and_are_right(name, target):
    check_points(handwritten(name), config_of(target=target), 0)


def test_the_size_is_the_number_of_distinct_programs():
    space, function, _ = space_of("ik,k->i", {"i": 8, "k": 4})
    points, programs = Points(space.tree), set()
    while point := points.first_free:
        programs.add(print_op(scheduled(space, function, points.take(point))))
    assert len(programs) == space.tree.size > 10


@pytest.mark.parametrize(
    ("einsum", "sizes"), [("i,i->", {"i": 1 << 24}), ("ik,k->i", {"i": 1009, "k": 4099})]
)
def test_reductions_and_primes_fill_a_dimm(einsum, sizes):
    space, function, target = space_of(einsum, sizes, "upmem-dimm", {"min_occupancy": 0.9})
    for point in points(space, 8):
        candidate = scheduled(space, function, point)
        assert 0.9 <= occupancy(candidate, target) <= 1
        assert why_not_fit(lowered(candidate), target) is None


def test_the_baseline_fills_the_machine_with_the_outermost_parallel_class():
    space, *_ = space_of("ik,kj->ij", {"i": 256, "j": 512, "k": 64}, "upmem-rank")
    classes = space.candidate(space.baseline())[0].description["computes"]["op0"]["classes"]
    assert classes["i"]["levels"] == {"rank": 1, "dpu": 16, "tasklet": 16}
    assert classes["j"]["levels"] == {"rank": 1, "dpu": 4, "tasklet": 1}
    assert space.baseline()["share"]
    assert classes["k"]["kernel"] == 64


def test_combined_partials_stay_on_the_device():
    space, function, _ = space_of("ik,k->i", {"i": 24, "k": 64})
    combining = [point for point in points(space, 40) if point["combine"]]
    assert combining
    for point in combining:
        ops = [op.name for op in lowered(scheduled(space, function, point)).walk()]
        assert (ops.count("cnm.regroup"), ops.count("cnm.gather")) == (1, 1)


def test_the_cinnamon_space_neither_shares_nor_splits_nor_pads():
    space, *_ = space_of("ik,k->i", {"i": 30, "k": 64}, space="cinnamon")
    for point in points(space, 10):
        script = space.candidate(point)[0].script
        assert not any(step in script for step in ("share", "split_reduction", "pad"))


def test_a_space_can_keep_float_sums_on_one_leaf():
    sizes, keep = {"i": 64}, {"split_floats": False}
    for dtype, leaves in (("f32", 1), ("i32", 16)):
        space, function, target = space_of("i,i->", sizes, space=keep, dtype=dtype)
        assert occupancy(scheduled(space, function, space.baseline()), target) == leaves / 16


def test_units_bound_a_level():
    space, *_ = space_of(
        "ik,k->i", {"i": 64, "k": 8}, space={"units": {"tasklet": [1, 3]}, "min_occupancy": 0}
    )
    used = {
        space.candidate(p)[0].description["computes"]["op0"]["units"]["tasklet"]
        for p in points(space, 40)
    }
    assert used == {1, 3}


def test_a_workload_larger_than_the_device_runs_in_launches_unless_it_is_resident():
    arguments = "i,i->", {"i": 1 << 14}, TARGETS[1]
    space, function, target = space_of(*arguments)
    candidate = lowered(scheduled(space, function, space.baseline()))
    launch = next(op for op in candidate.walk() if isinstance(op, cnm.LaunchOp))
    assert launch.parent_op().name == "affine.for"
    assert why_not_fit(candidate, target) is None
    with pytest.raises(
        EmptySpace, match=r"resident operands, it needs at least 32\S* KiB of the memory"
    ):
        space_of(*arguments, resident=["arg0"])


@pytest.mark.parametrize(
    ("target", "space", "limit"),
    [
        ({"base": "tiny", "dpu": {"memory": 16}}, "default", "memory of a dpu"),
        ({"base": "tiny", "dpu": {"scratchpad": 130}}, "default", "130 B scratchpad"),
        ("tiny", {"units": {"tasklet": 3}, "allow": []}, "units"),
    ],
)
def test_an_empty_space_names_the_limit(target, space, limit):
    with pytest.raises(EmptySpace, match=limit):
        space_of("ik,k->i", {"i": 16, "k": 16}, target, space)


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_points_of_random_graphs_fit_and_are_right(seed):
    check_points(random_graph(seed), config_of(target=[TARGETS[0], *TARGETS[2:]][seed % 4]), seed)


@pytest.mark.parametrize("seed", range(6))
def test_a_stored_winner_is_taken_apart_and_fills_a_larger_machine(seed):
    program = random_program(seed, extents=(12, 16))
    small, large = config_of(target={"base": "tiny", "dpu": {"count": 1}}), config_of()
    function = offloaded(program.text)
    space = ProgramSpace(function, small.machine, small.space)
    stored = print_op(scheduled(space, function, points(space, 1, seed)[-1]))
    assert "scratchpad" in stored
    check_points(replace(program, text=stored), large, seed)
    space = ProgramSpace(function := offloaded(stored), large.machine, large.space)
    assert occupancy(scheduled(space, function, space.baseline()), large.target) > 4 / 16
