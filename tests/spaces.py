"""Short ways to make a space, draw its points, and price or check them."""

import random

from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.prediction import predict
from autosched.machines.registry import machine_of
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import walk
from tests.harness import (
    assert_same,
    execute,
    lowered,
    offloaded,
    why_not_fit,
)

NO_FIXED_COSTS = {"launch_us": 0, "scatter_us": 0, "gather_us": 0}
"""With these constants, a small program's time is in its counts."""


def config_of(einsum="i->i", sizes=None, target="tiny", space="default", **workload):
    workload = {"einsum": einsum, "sizes": {"i": 1} if sizes is None else sizes, **workload}
    return load_config({"workload": workload, "target": target, "space": space})


def space_of(*args, **kwargs):
    config = config_of(*args, **kwargs)
    function = load_workload(config).function
    return ProgramSpace(function, config.machine, config.space), function, config.target


def points(space, count, seed=0):
    rng = random.Random(seed)
    drawn = (
        walk(space.tree, lambda _, options, __: rng.randrange(len(options))) for _ in range(count)
    )
    return [*space.first_points(), *drawn]


def scheduled(space, function, point):
    return apply_schedule(function, space.candidate(point)[1])


def price_of(space, function, point):
    machine = machine_of(space.target)
    layout = machine.fit(lowered(scheduled(space, function, point)))
    assert not isinstance(layout, str), layout
    return predict(layout, machine)


def check_points(program, config, seed):
    function = offloaded(program.text)
    space = ProgramSpace(function, config.machine, config.space)
    for point in points(space, 3, seed):
        print(point, space.candidate(point)[1])
        candidate = scheduled(space, function, point)
        assert why_not_fit(lowered(candidate), config.target) is None
        assert_same(execute(candidate, program.inputs), program.outputs)
