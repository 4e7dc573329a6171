"""The blocks of the schedule's picture, against each leaf's elements listed one by one."""

import itertools
import random
from math import prod

import numpy as np
import pytest
from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Block

import autosched
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import parse_module
from autosched.plots.operands import distribution_of
from autosched.plots.schedule import schedule
from autosched.plots.tiling import Tier, tiling
from tests.handwritten import NUMPY, handwritten
from tests.harness import offloaded, reparsed, seeds
from tests.random_programs import after_walk, random_program


def window_on(shape, offset, tile, strides):
    return Layout(Block(arg_types=[MemRefType(i32, shape)]).args[0], offset, tile, strides)


def held(tiles, shape):
    """For each unit, whether it holds each element."""
    merged = [prod(shape[axis] for axis in group) for group in tiles.axes]
    found = np.zeros((len(tiles.holders), *merged), bool)
    for unit, *block in np.argwhere(tiles.holders):
        found[
            (unit, *(slice(tiles.starts[a][b], tiles.stops[a][b]) for a, b in enumerate(block)))
        ] = 1
    return found.reshape(len(found), -1)


@pytest.mark.parametrize("seed", range(8))
def test_any_window_agrees_with_its_elements(seed):
    rng, whole = random.Random(seed), 0
    for _ in range(40):
        shape = [rng.choice([1, 2, 3, 4, 6, 8]) for _ in range(rng.randint(0, 4))]
        units = [prod(shape[axis + 1 :]) for axis in range(len(shape))] or [0]

        def stride(units=units):
            return rng.choice(units) * rng.choice([0, 1, 1, 1, 2, 3, -1]) + (rng.random() < 0.1)

        counts, tile = ([rng.randint(1, 4) for _ in range(n)] for n in (2, rng.randint(0, 3)))
        steps, strides = [stride() for _ in range(3)], [stride() for _ in tile]

        def start(a, b, steps=steps):
            return a // 2 * steps[0] + a % 2 * steps[1] + b * steps[2]

        inside = [int(np.dot(at, strides)) for at in itertools.product(*map(range, tile))]
        addresses = np.add.outer(np.fromfunction(start, counts, dtype=int), inside)
        shift = -int(addresses.min())
        addresses += shift
        shape[:1] = [max([*shape[:1], int(addresses.max()) // prod(shape[1:]) + 1])]
        dims = [Var.below(n, count) for n, count in enumerate(counts)]
        window = window_on(shape, start(*(d.expr for d in dims)) + shift, tile, strides)
        for depth, leaves in enumerate([addresses, addresses[0]]):
            tiles = tiling(window, [Tier("unit", (dim,)) for dim in dims], depth)
            expected = np.array([np.isin(np.arange(prod(shape)), unit) for unit in leaves])
            found = held(tiles, shape)
            assert not (found & ~expected).any()
            assert tiles.is_cropped or (found == expected).all()
            whole += not tiles.is_cropped
    assert whole > 70


def test_a_huge_operand_on_a_whole_server_takes_few_blocks():
    rank, dpu, tasklet = dims = [Var.below(n, count) for n, count in enumerate((32, 64, 16))]
    side = 1 << 20
    offset = (rank.expr * 16 + tasklet.expr) * 2048 * side + dpu.expr * (side // 64)
    window = window_on([side, side], offset, (2048, side // 64), (side, 1))
    found = [tiling(window, [Tier("unit", (dim,)) for dim in dims], depth) for depth in range(3)]
    assert [tiles.holders.shape for tiles in found] == [(32, 32, 1), (64, 1, 64), (16, 16, 1)]
    for tiles in found:
        assert (tiles.holders.squeeze() == np.eye(len(tiles.holders))).all()
    assert found[2].stops[0][-1] == 16 * 2048 and found[2].stops[1][-1] == side // 64


def test_a_fine_pattern_is_cropped_and_not_sampled():
    leaf = Var.below(0, 16)
    tiles = tiling(window_on([1 << 34], leaf.expr, (1 << 30,), (16,)), [Tier("leaf", (leaf,))], 0)
    assert tiles.is_cropped and len(tiles.starts[0]) >= 32
    assert (tiles.holders.argmax(axis=0) == tiles.starts[0] % 16).all()


def test_a_scalar_is_one_block():
    tiles = tiling(window_on([], Expr(), (), ()), [Tier("leaf", (Var.below(0, 4),))], 0)
    assert tiles.holders.tolist() == [[True]] * 4


def distributed(sizes, steps):
    text = autosched.apply({"workload": {"einsum": "ik,k->i", "sizes": sizes}}, steps)
    name, compute = next(iter(computes_in(parse_module(text)).items()))
    return distribution_of(name, compute, ["rank", "dpu", "tasklet"])


def test_a_split_reduction_in_launches_lands_where_its_steps_say():
    steps = autosched.Schedule().split_reduction(0, 2).expand_dim(0, 3).swap_dims(1, 2)
    found = distributed({"i": 12, "k": 8}, steps.peel_right().swap_dims(0, 1).peel_left())
    assert [(tier.name, tier.count) for tier in found.tiers] == [("launch", 2), ("tasklet", 3)]
    a, x, y = found.operands
    assert [(o.name, o.role, o.axes) for o in (a, x, y)] == [
        ("arg0", "input", ["i", "k"]),
        ("arg1", "input", ["k"]),
        ("result", "partials", ["part", "i"]),
    ]
    i, k = np.indices((12, 8)).reshape(2, -1)
    launches, tasklets = (held(tiling(a.window, found.tiers, n), a.shape) for n in (0, 1))
    assert (launches == [k // 4 == n for n in range(2)]).all()
    assert (tasklets == [(i // 4 == n) & (k < 4) for n in range(3)]).all()
    assert (held(tiling(x.window, found.tiers, 1), x.shape) == (np.arange(8) < 4)).all()


def test_padded_copies_keep_the_names_of_their_operands():
    found = distributed({"i": 7, "k": 13}, autosched.Schedule().pad((8, 16)))
    assert [(o.name, o.axes, o.real, o.shape) for o in found.operands] == [
        ("arg0", ["i", "k"], (7, 13), (8, 16)),
        ("arg1", ["k"], (13,), (16,)),
        ("result", ["i"], (7,), (8,)),
    ]


@pytest.mark.parametrize("seed", seeds(1 / 8))
def test_any_schedule_is_drawn_within_its_sheet(seed):
    program = random_program(seed) if seed % 3 else handwritten(list(NUMPY)[seed // 3 % len(NUMPY)])
    function = after_walk(seed, offloaded(program.text), attempts=10)
    name, compute = next(iter(computes_in(reparsed(function)).items()))
    ax = schedule(distribution_of(name, compute, ["dpu", "tasklet"]), "schedule", True).on()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in itertools.combinations(boxes, 2))
