"""No schedule loses the check of an index that data takes out of range."""

import random

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.errors import InputError, ScheduleError
from autosched.ir.dialect.compute import ComputeOp
from autosched.schedule.fuse import Fuse
from autosched.space.program_space import ProgramSpace
from tests.harness import execute, offloaded, seeds
from tests.random_programs import random_walk
from tests.spaces import config_of, points, scheduled

TABLES = {
    "plain": lambda rows, n: b.tensor([rows, n], "i32"),
    "computed": lambda rows, n: b.tensor([rows, n], "i32") * 3,
    "broadcast": lambda rows, n: b.tensor([1, n], "i32") + b.full([rows, n], 1, "i32"),
    "repeated": lambda rows, n: b.gather(b.tensor([2, n], "i32"), b.full([rows], 1, "i32"), 0),
    "sliced": lambda rows, n: b.slice(
        b.tensor([rows + 4, n + 4], "i32"), [(2, rows + 2), (2, n + 2)]
    ),
    "computed, then sliced": lambda rows, n: b.slice(
        b.sum(b.tensor([rows + 4, n + 4, 2], "i32"), 2), [(2, rows + 2), (2, n + 2)]
    ),
    "reshaped": lambda rows, n: b.reshape(b.tensor([rows * n], "i32"), [rows, n]),
    "permuted": lambda rows, n: b.permute(b.tensor([n, rows], "i32"), [1, 0]),
}


@pytest.mark.parametrize("seed", seeds(1 / 2))
@pytest.mark.parametrize("kind", ["gather", "scatter"])
@pytest.mark.parametrize("table", TABLES)
def test_an_index_past_either_end_is_an_error(table, kind, seed):
    rng, axis, extent = random.Random(f"{table} {seed}"), seed % 2, (1, 3)[seed // 2 % 2]
    shape = [rng.choice([1, 4]) for _ in range(2)]
    shape[axis] = extent
    updates = [8 if n == axis else size for n, size in enumerate(shape)]

    def program():
        indices, source = b.tensor([8], "i32"), TABLES[table](*shape)
        if kind == "gather":
            return b.gather(source, indices, axis) + 1
        return b.scatter(source, indices, b.tensor(updates, "i32"), axis, "add")

    config, function = config_of(space="hybrid"), offloaded(b.to_mlir(program))
    space = ProgramSpace(function, config.machine, config.space)
    candidates = [scheduled(space, function, point) for point in points(space, 2, seed)]
    candidates += [found for _, found in random_walk(seed, function, 10)][-2:]
    inputs = [np.zeros(x.type.get_shape(), np.int32) for x in function.args]
    for candidate in (function, *candidates):
        inputs[0][5] = rng.choice([-1, extent])
        with pytest.raises(InputError, match="out of range"):
            execute(candidate, inputs)


def fused(program):
    function = offloaded(b.to_mlir(program))
    *_, consumer = (op for op in function.walk() if isinstance(op, ComputeOp))
    Fuse("op0", ()).rewrite(consumer)
    return function


@pytest.mark.parametrize(
    "table",
    [
        lambda: b.tensor([1], "i32") * 3,
        lambda: b.slice(b.tensor([8], "i32") * 3, [(2, 6)]),
        lambda: b.reshape(b.tensor([12], "i32") * 3, [4, 3]),
    ],
)
def test_a_fusion_that_would_lose_the_check_is_refused(table):
    with pytest.raises(ScheduleError, match="would go unchecked"):
        fused(lambda: b.gather(table(), b.tensor([8], "i32"), 0))


def test_two_readers_of_one_table_keep_both_checks_when_fused():
    def program():
        first, second, table = b.tensor([8], "i32"), b.tensor([8], "i32"), b.tensor([1], "i32")
        return b.gather(table, first, 0), b.gather(table, second, 0)

    function = fused(program)
    for wrong in range(2):
        inputs = [np.zeros(x.type.get_shape(), np.int32) for x in function.args]
        inputs[wrong][5] = 1
        with pytest.raises(InputError, match="out of range"):
            execute(function, inputs)


@pytest.mark.parametrize("objective", ["device", "wall"])
def test_a_program_that_always_indexes_out_of_range_has_no_winner(tmp_path, objective):
    text = b.to_mlir(lambda: b.gather(b.tensor([4], "i32"), b.full([3], 7, "i32"), 0))
    (tmp_path / "f.mlir").write_text(text)
    config = {"workload": {"file": str(tmp_path / "f.mlir")}, "objective": objective}
    with pytest.raises(InputError, match="the index 7 is out of range"):
        autosched.tune(config | {"target": "tiny"}, out=tmp_path / "run", trials=1)
    assert not (tmp_path / "run" / "schedule.mlir").exists()
