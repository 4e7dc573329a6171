"""The static data of a whole program shares the host's cache."""

import pytest
from xdsl.dialects.builtin import StringAttr, UnitAttr

from autosched import builder as b
from autosched.api.programs import laid_out
from autosched.config.config import load_config
from autosched.cost.host_only import best_on_host
from autosched.cost.prediction import predict
from autosched.cost.program_bound import bound, works_of
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.constants import CONSTANT
from autosched.ir.dialect.effects import mark_arguments, resident_arguments
from autosched.objectives.registry import objective_of
from autosched.partition.partition import host_only_time_of, partition
from autosched.schedule.schedule import Schedule, apply_schedule
from tests.harness import lowered, offloaded

LAYERS, WIDTH = 40, 512
MATRIX_BYTES = 4 * WIDTH * WIDTH
CONFIG = load_config(
    {
        "workload": {"einsum": "i->i", "sizes": {"i": 1}},
        "target": "tiny",
        "space": "hybrid",
        "objective": "device",
    }
)
MACHINE = CONFIG.machine
VALUES = MACHINE.values
CACHE_BYTES = VALUES["host_cache_mib"] * (1 << 20)


def through(x, matrices):
    for matrix in matrices:
        x = b.einsum("k,jk->j", x, matrix)
    return x


def chain(layers=LAYERS):
    return through(b.tensor([WIDTH]), [b.tensor([WIDTH, WIDTH]) for _ in range(layers)])


def stacked(layers=LAYERS):
    x, stack = b.tensor([WIDTH]), b.tensor([LAYERS * WIDTH, WIDTH])
    return through(x, [b.slice(stack, [(n * WIDTH, (n + 1) * WIDTH)]) for n in range(layers)])


def joined():
    """Set-up puts each matrix together from two halves."""
    x, half = b.tensor([WIDTH]), [WIDTH // 2, WIDTH]
    return through(x, [b.concat([b.tensor(half), b.tensor(half)], 0) for _ in range(LAYERS)])


def lookup():
    rows = b.tensor([64], "i32")
    return b.gather(b.tensor([LAYERS * WIDTH, WIDTH]), rows, 0)


def program(build, mark=RESIDENT):
    """All arguments but the first bear the mark."""
    function = offloaded(b.to_mlir(build))
    value = StringAttr("weights") if mark == CONSTANT else UnitAttr()
    if mark:
        mark_arguments(function, mark, dict.fromkeys(range(1, len(function.args)), value))
    return function


def price(function, schedule):
    layout = laid_out(lowered(apply_schedule(function, schedule)), MACHINE, "test")
    return predict(layout, MACHINE)[0]


def on_host(function):
    schedule, seconds = best_on_host(function, VALUES)
    assert price(function, schedule) == pytest.approx(seconds)
    return seconds


@pytest.mark.parametrize(
    ("build", "mark"),
    [(chain, RESIDENT), (chain, CONSTANT), (stacked, RESIDENT), (joined, RESIDENT)],
)
def test_many_small_matrices_are_streamed_from_memory(build, mark):
    streamed = (LAYERS * MATRIX_BYTES - CACHE_BYTES) / VALUES["host_memory_gbps"]
    cached = CACHE_BYTES / VALUES["host_cache_gbps"]
    expected = (streamed + cached) * 1e-9 + LAYERS * VALUES["host_start_us"] * 1e-6
    assert on_host(program(build, mark)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "build",
    [lambda: chain(2), lambda: stacked(1), lookup],
    ids=["all fit", "one slice", "one lookup"],
)
def test_static_data_stays_cached_if_all_that_is_read_fits(build):
    assert on_host(program(build)) == pytest.approx(on_host(program(build, None)))


def test_a_loop_of_the_host_streams_a_stack_that_one_compute_reads():
    stack, matrix, row = (f"tensor<{x}{WIDTH}xf32>" for x in (f"200x{WIDTH}x", f"{WIDTH}x", ""))
    text = f"""func.func @f(%x: {row}, %stack: {stack} {{cnm.resident}}) -> {row} {{
      %r = affine.for %n = 0 to 200 iter_args(%y = %x) -> {row} {{
        %m = tensor.extract_slice %stack[%n, 0, 0] [1, {WIDTH}, {WIDTH}] [1, 1, 1]
          : {stack} to {matrix}
        %z = cinm.op.gemv %m, %y : {matrix}, {row} -> {row}
        affine.yield %z : {row}
      }}
      return %r : {row}
    }}"""
    streamed = (200 * MATRIX_BYTES - CACHE_BYTES) / VALUES["host_memory_gbps"] * 1e-9
    assert streamed < on_host(offloaded(text)) < 1.2 * streamed


def after_lookup():
    x = lookup()
    for _ in range(LAYERS):
        x = b.einsum("ij,jk->ik", b.einsum("ik,jk->ij", x, x), x)
    return x


@pytest.mark.parametrize(
    ("build", "mark"),
    [
        (chain, RESIDENT),
        (chain, CONSTANT),
        (stacked, RESIDENT),
        (joined, RESIDENT),
        (after_lookup, RESIDENT),
    ],
)
def test_tasks_are_priced_as_in_the_whole_program(build, mark):
    function = program(build, mark)
    constants = len(function.args) - 1 if mark == CONSTANT else 0
    found = partition(function, constants, CONFIG.space, objective_of(CONFIG))
    schedule, estimate = Schedule(), 0
    for task in found.tasks:
        steps, seconds = best_on_host(task.function, VALUES)
        schedule += task.in_program(steps)
        estimate += seconds * len(task.instances)
    assert all(task.name for task in found.tasks)
    assert not constants or len(resident_arguments(found.function)) < constants
    assert price(found.function, schedule) == pytest.approx(estimate)
    assert host_only_time_of(found, constants, VALUES) == pytest.approx(estimate)
    assert bound(works_of(found.function, MACHINE), MACHINE) <= estimate
