from math import log

import pytest

from autosched.objectives.base import Estimate
from autosched.search.model_based import ModelBasedSampler
from autosched.space.tree import DONE, Product, choice, points_of


def grid(decisions, options):
    return Product(tuple(choice(f"x{n}", dict.fromkeys(options, DONE)) for n in range(decisions)))


def distance(point, goal):
    return 1 + sum(log(value / goal) ** 2 for value in point.values())


def searched(tree, believed, true, trials):
    def estimate(point):
        return Estimate((believed(point),), {name: log(value) for name, value in point.items()})

    sampler, found = ModelBasedSampler(tree, estimate, seed=0, noise=0.05), []
    while len(found) < trials and (point := sampler.choose()):
        sampler.observe(point, [true(point)])
        found.append(point)
    return found


def test_a_huge_space_is_searched_without_being_listed():
    tree = grid(12, [1 << n for n in range(10)])
    assert tree.size == 10**12
    found = searched(tree, lambda p: distance(p, 16), lambda p: distance(p, 16), 8)
    assert min(distance(point, 16) for point in found) < 2


def test_measurements_correct_a_wrong_estimate():
    def believed(point):
        return distance(point, 2) ** 0.2

    def true(point):
        return believed(point) * (point["x0"] * point["x1"]) ** -0.4

    tree = grid(3, range(1, 11))
    found = searched(tree, believed, true, 16)
    assert min(map(true, found)) == pytest.approx(min(map(true, points_of(tree))), rel=0.05)
    assert true(found[0]) > 2 * min(map(true, found))


def test_a_small_space_ends():
    assert len(searched(grid(2, [1, 2, 3]), lambda _: 1, lambda _: 1, 20)) == 9
