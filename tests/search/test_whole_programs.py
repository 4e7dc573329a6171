"""Programs of several ops have no cliffs in their sizes, and no schedule beats their optimum."""

import random
from contextlib import suppress

import pytest

from autosched.cost.estimate import estimated_cost
from autosched.cost.prediction import predict
from autosched.errors import ScheduleError
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.kernel import staged_tiles
from autosched.schedule.schedule import Schedule, apply_schedule, entries_of, schedule_of
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.space.program_space import ProgramSpace
from tests.harness import lowered, offloaded, seeds
from tests.random_graphs import random_graph
from tests.random_programs import random_walk
from tests.random_queries import random_query, random_siblings
from tests.spaces import config_of


def search(program, config):
    """Return the function, the winner's schedule and seconds, and whether it is proved optimal."""
    function, machine = offloaded(program.text), config.machine
    space = ProgramSpace(function, machine, config.space, is_executed=False)
    optimum = optimum_of(space, machine, Effort(1))
    seconds = estimated_cost(space.plans(optimum.points[0]), machine).seconds
    return function, space.candidate(optimum.points[0])[1], seconds, optimum.is_proved


@pytest.mark.parametrize("seed", seeds(1 / 16))
@pytest.mark.parametrize(("make", "rows"), [(random_query, 1 << 15), (random_siblings, 256)])
def test_a_slightly_smaller_problem_takes_no_longer(make, rows, seed):
    config = config_of(target="upmem-rank", space={"min_occupancy": 0})
    fewer = random.Random(seed).randrange(int(0.9 * rows), rows) | 1
    smaller, larger = (search(make(seed, n), config)[2] for n in (fewer, rows))
    assert smaller <= 1.1 * larger


def completed(function, target):
    """Give each compute the leaves that it can take as it stands, and stage its kernel."""
    for name, compute in computes_in(function).items():
        steps, extents = Schedule().select(name), list(compute.hierarchy)
        while len(extents) > len(target.counts) or not _fits(extents, target):
            steps = steps.peel_right()
            extents.pop()
        function = apply_schedule(
            function, steps if staged_tiles(compute) else steps.stage(align=8)
        )
    return function


def _fits(extents, target):
    return all(n <= most for n, most in zip(extents[::-1], target.counts[::-1], strict=False))


def walked(seed, function, winner, target):
    """Yield schedules that follow the winner's for a while, and then take random steps."""
    rng, entries = random.Random(seed), entries_of(winner)
    for count in (0, *rng.choices(range(len(entries)), k=4)):
        start = apply_schedule(function, schedule_of(entries[:count]))
        for found in (start, *(x for _, x in random_walk(rng.randrange(1 << 30), start, 6))):
            if not any(map(is_on_host, computes_in(found).values())):
                with suppress(ScheduleError):
                    yield completed(found, target)


@pytest.mark.parametrize("seed", seeds(1 / 16))
@pytest.mark.parametrize(
    "make", [random_query, random_siblings, lambda seed: random_graph(seed, 3, (3, 5, 7, 13))]
)
def test_no_random_walk_beats_a_proved_optimum(make, seed):
    config = config_of(target="tiny", space={"min_occupancy": 0})
    function, winner, seconds, is_proved = search(make(seed), config)
    layouts = (
        config.machine.fit(lowered(x)) for x in walked(seed, function, winner, config.target)
    )
    times = [predict(x, config.machine)[0] for x in layouts if not isinstance(x, str)]
    assert not is_proved or seconds <= 1.05 * min(times, default=seconds)
