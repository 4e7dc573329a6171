"""A space holds the schedules that queries, sibling products and large tables need."""

import numpy as np
import pytest

from autosched import builder as b
from autosched.backend.executable import Executable
from autosched.cost.estimate import estimated_cost
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.lowering.residency import set_resident
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.search.exact.effort import Effort
from autosched.search.exact.program import optimum_of
from autosched.space.program_space import ProgramSpace
from tests.cost import test_lower_bounds
from tests.harness import assert_same, execute, lowered, offloaded, seeds
from tests.random_queries import random_lookup, random_query, random_siblings
from tests.spaces import NO_FIXED_COSTS, config_of, points, price_of, scheduled

SMALL_MEMORIES = {"base": "tiny", "dpu": {"count": 16, "memory": 8192}, "costs": NO_FIXED_COSTS}
SLOW_TRANSFERS = {"base": "tiny", "costs": NO_FIXED_COSTS}


def large_lookup(seed):
    """No memory of `SMALL_MEMORIES` holds a column of its table."""
    return random_lookup(seed, rows=2048 + seed % 3)


def winner_of(function, target, **settings):
    """Return the lowered winner of the exact search, and its seconds."""
    config = config_of(target=target, space={"min_occupancy": 0, **settings})
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    point = optimum_of(space, config.machine, Effort(0.5)).points[0]
    return lowered(scheduled(space, function, point)), price_of(space, function, point)[0]


def ops_of(function, kind):
    return [op for op in function.walk() if isinstance(op, kind)]


def with_resident(build, numbers):
    set_resident(function := offloaded(b.to_mlir(build)), numbers)
    return function


@pytest.mark.parametrize("seed", seeds(1 / 8))
@pytest.mark.parametrize("make", [random_query, random_siblings, large_lookup])
def test_points_are_right_and_priced_as_estimated(make, seed):
    program, config = make(seed), config_of(target=SMALL_MEMORIES, space={"min_occupancy": 0})
    function = offloaded(program.text)
    space = ProgramSpace(function, config.machine, config.space)
    for point in points(space, 1, seed)[-3:]:
        assert_same(execute(scheduled(space, function, point), program.inputs), program.outputs)
        estimate = estimated_cost(space.plans(point), config.machine).seconds
        assert estimate == pytest.approx(price_of(space, function, point)[0], rel=0.02), point


@pytest.mark.parametrize("seed", seeds(1 / 16))
def test_the_bounds_hold_for_a_divided_table(seed):
    function = offloaded(large_lookup(seed).text)
    test_lower_bounds.check(function, config_of(target=SMALL_MEMORIES), seed, count=4)


def test_aggregates_of_a_prime_number_of_rows_take_one_launch_and_no_scatter():
    def build():
        x, keys = b.tensor([100_003], "i32"), b.tensor([100_003], "i32")
        ones = b.where(x < 24, b.full([100_003], 1, "i32"), 0)
        return b.sum(b.where(x < 24, x, 0), 0), b.scatter(
            b.full([4], 0, "i32"), keys, ones, 0, "add"
        )

    winner, _ = winner_of(with_resident(build, [0, 1]), "upmem-rank")
    assert len(ops_of(winner, cnm.LaunchOp)) == 1
    assert all(cnm.SETUP in op.attributes for op in ops_of(winner, cnm.ScatterOp))


def test_projections_of_different_sizes_cost_what_one_of_their_joint_size_does():
    def projections(*sizes):
        def build():
            weights = [b.cast(b.tensor([size, 256], "i8"), "i32") for size in sizes]
            x = b.cast(b.tensor([256], "i8"), "i32")
            return [w @ x for w in weights]

        return winner_of(with_resident(build, range(len(sizes))), "upmem-rank")

    winner, seconds = projections(1024, 128, 128)
    assert [len(ops_of(winner, kind)) for kind in (cnm.LaunchOp, cnm.GatherOp)] == [1, 1]
    assert seconds == pytest.approx(projections(1280)[1], rel=0.01)


@pytest.mark.parametrize("rows", [1024, 4096])
def test_a_table_that_exceeds_a_memory_is_stored_once_unless_copies_are_allowed(rows):
    def build():
        return b.sum(b.gather(b.tensor([rows, 4], "i32"), b.tensor([64, 8], "i32"), 0), 1)

    def copies(**settings):
        target = SMALL_MEMORIES | {"dpu": {"count": 64, "memory": 12288}}
        winner, _ = winner_of(with_resident(build, [0]), target, **settings)
        buffers = (buffer_type(op.buffer) for op in ops_of(winner, cnm.ScatterOp))
        return max(x.total_bytes for x in buffers) / (16 * rows)

    assert copies() == 1 < copies(copy_tables=True)


def test_a_table_that_indexes_another_is_divided_too():
    def build():
        values, links = b.tensor([2049], "i32"), b.tensor([2049], "i32")
        return b.gather(values, b.gather(links, b.tensor([3], "i32"), 0), 0)

    function, config = with_resident(build, [0, 1]), config_of(target=SMALL_MEMORIES)
    space = ProgramSpace(function, config.machine, config.space)
    rows, keys = np.arange(2049, dtype=np.int32), np.array([0, 1024, 2048], np.int32)
    outputs = execute(scheduled(space, function, space.baseline()), [7 * rows, 2048 - rows, keys])
    assert outputs["result0"].tolist() == [7 * 2048, 7 * 1024, 0]


def centred(rows):
    """Its second launch reads a column that the first has made, and one that both are given."""
    x = b.tensor([rows], "i32")
    y = x * x + 1
    return y // b.max(y, 0) + x


@pytest.mark.parametrize("rows", [4099, 4095])
def test_a_padded_column_stays_on_the_device_between_launches(rows):
    def transfers(rows):
        winner, _ = winner_of(offloaded(b.to_mlir(centred, rows)), SLOW_TRANSFERS)
        executable = Executable(winner)
        x = np.arange(rows, dtype=np.int32) % 1000 - 500
        y = x * x + 1
        executable.setup([x])
        assert_same(executable([x]), {"result0": y // y.max() + x})
        sizes = (buffer_type(op.buffer).total_bytes for op in ops_of(winner, cnm.Transfer))
        return sum(size >= 4 * rows for size in sizes)

    assert transfers(rows) == transfers(4096) == 2


def test_a_resident_column_that_is_padded_by_one_element_stays_resident():
    function = with_resident(lambda: b.max(b.tensor([7], "i32"), 0), [0])
    padded = lowered(apply_schedule(function, Schedule().pad([8])))
    assert cnm.SETUP in ops_of(padded, cnm.ScatterOp)[0].attributes


def test_a_loop_that_is_not_tiled_is_given_no_tile_size():
    function = with_resident(lambda: b.argmin(b.sum(b.tensor([1024, 8], "i32"), 1), 0), [0])
    function = apply_schedule(function, Schedule().select("op1").fuse("op0", at=[]))
    config = config_of(target="upmem-rank")
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    rows, columns = space.plans(space.baseline())[0].describe().classes.values()
    assert (rows.kind, columns.kernel) == ("reduction", 8)
    assert rows.tile and not columns.tile
