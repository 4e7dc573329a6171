"""On random op graphs, what is called legal is right, and what is right is called legal."""

import random
from itertools import combinations, product

import numpy as np
import pytest

from autosched import Schedule, ScheduleError
from autosched import builder as b
from autosched.domains.classes import classes_of
from autosched.domains.fusion import why_not_fuse, why_not_neighbours
from autosched.domains.graph import Graph
from autosched.domains.naming import Names
from autosched.domains.report import report
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import parse_module, print_op, verify
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import apply_schedule
from tests.harness import SEEDS, assert_same, execute, lowered, offloaded, reparsed
from tests.random_graphs import random_graph
from tests.random_programs import random_walk


def fusions(function):
    for (first, _), (second, consumer) in combinations(computes_in(function).items(), 2):
        names = [found.name for found in classes_of(consumer)[: len(consumer.dims)]]
        yield Schedule().select(second).recompute(first)
        for size in range(len(names) + 1):
            for at in combinations(names, size):
                yield Schedule().select(second).fuse(first, at)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_legal_fusions_compute_the_result(seed):
    program, rng = random_graph(seed), random.Random(seed)
    start = function = offloaded(program.text)
    assert_same(evaluate(function, program.inputs).outputs, program.outputs)
    assert_same(execute(function, program.inputs), program.outputs)
    schedule = Schedule()
    for _ in range(5):
        steps = list(fusions(function))
        for step in rng.sample(steps, min(len(steps), 12)):
            try:
                function = apply_schedule(function, step)
            except ScheduleError:
                continue
            schedule += step
            print(schedule)
            verify(function)
            assert_same(execute(function, program.inputs), program.outputs)
            break
    for step, after in random_walk(seed, function, attempts=6):
        schedule, function = schedule + step, after
    print(schedule)
    assert_same(execute(reparsed(function), program.inputs), program.outputs)
    assert print_op(apply_schedule(start, Schedule.parse(str(schedule)))) == print_op(function)


def elements(compute, root, dim, outputs_only):
    """For each value of a dimension, the elements of a memref that its leaves hold."""
    held = [set() for _ in range(compute.hierarchy[dim])]
    for operand in compute.distribution:
        window = operand.window
        if window.root is root and (operand.is_output or not outputs_only):
            tile = sum(
                np.ix_(
                    *(np.arange(n) * s for n, s in zip(window.shape, window.strides, strict=True))
                )
            )
            for leaf in product(*map(range, compute.hierarchy)):
                start = window.offset.evaluate(lambda var, leaf=leaf: leaf[var.key])
                held[leaf[dim]].update(np.ravel(start + tile).tolist())
    return held


def is_local(producer, consumer, dim):
    """By brute force: some dimension of the producer makes just what each value of `dim` needs."""
    root = producer.distribution[-1].window.root
    needed = elements(consumer, root, dim, outputs_only=False)
    made = (
        elements(producer, root, other, outputs_only=True) for other in range(len(producer.dims))
    )
    return any(len(m) == len(needed) and all(map(set.issubset, needed, m)) for m in made)


@pytest.mark.parametrize("seed", range(2 * SEEDS))
def test_the_analysis_agrees_with_brute_force(seed):
    program = random_graph(seed, length=4)
    summary = report(Names(Graph(next(iter(parse_module(program.text).ops)))))
    computes = computes_in(offloaded(program.text))
    assert [op["name"] for op in summary["ops"]] == list(computes)
    for tensor in summary["tensors"]:
        assert len(set(tensor["classes"])) == len(tensor["classes"])
    for pair, op in product(summary["compute_at"], summary["ops"]):
        producer, consumer = computes[pair["producer"]], computes[pair["consumer"]]
        root = producer.distribution[-1].window.root
        direct = any(operand.window.root is root for operand in consumer.distribution)
        if op["name"] != pair["consumer"] or not direct:
            continue
        spread = [
            at for at, found in zip(pair["classes"], op["classes"], strict=True) if found["spread"]
        ]
        for number, (position, dim) in enumerate(zip(spread, consumer.dims, strict=False)):
            if dim.extent > 1:
                local = is_local(producer, consumer, number)
                assert position["fusable"] == local, (pair, number)
                if not why_not_neighbours(producer, consumer, moves=True):
                    assert (why_not_fuse(producer, consumer, [dim]) is None) == local


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_buffers_are_forwarded_between_any_mix_of_like_workgroups(seed):
    program, rng = random_graph(seed, length=7), random.Random(seed)
    function, schedule = offloaded(program.text), Schedule()
    for name, compute in computes_in(function).items():
        schedule = schedule.select(name)
        for _ in compute.dims[rng.choice([0, 1, 1, 1]) :]:
            schedule = schedule.peel_right()
    assert_same(execute(apply_schedule(function, schedule), program.inputs), program.outputs)


def test_a_launch_may_borrow_from_two_workgroups_in_either_order():
    def program():
        first, second = b.tensor([4], "i32") + 1, b.tensor([4], "i32") + 2
        return first * second, second - first

    x = np.arange(4, dtype="i4")
    function = offloaded(b.to_mlir(program))
    assert print_op(lowered(function)).count("cnm.workgroup :") == 1
    assert_same(execute(function, [x, x]), {"result0": (x + 1) * (x + 2), "result1": x * 0 + 1})
