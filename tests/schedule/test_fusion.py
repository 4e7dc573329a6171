"""On random op graphs, what is called legal is right, and what is right is called legal."""

import random
from itertools import combinations, product

import numpy as np
import pytest

import autosched
from autosched import Schedule, ScheduleError
from autosched import builder as b
from autosched.domains.classes import classes_of
from autosched.domains.fusion import why_not_fuse_at, why_not_neighbours, wide_classes
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import print_op, verify
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import apply_schedule
from tests.harness import assert_same, execute, lowered, offloaded, reparsed, seeds
from tests.random_graphs import random_graph
from tests.random_programs import random_walk


def fusions(function):
    for (first, _), (second, consumer) in combinations(computes_in(function).items(), 2):
        names = [found.name for found in classes_of(consumer)[: len(consumer.dims)]]
        yield Schedule().select(second).recompute(first)
        for size in range(len(names) + 1):
            for at in combinations(names, size):
                yield Schedule().select(second).fuse(first, at)


@pytest.mark.parametrize("seed", seeds())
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


def applies(function, schedule):
    try:
        apply_schedule(function, schedule)
    except ScheduleError:
        return False
    return True


@pytest.mark.parametrize("seed", seeds(2))
def test_what_explain_offers_applies_and_what_it_refuses_does_not(tmp_path, seed):
    program = random_graph(seed, length=4)
    (tmp_path / "p.mlir").write_text(program.text)
    summary, function = autosched.explain(tmp_path / "p.mlir").summary, offloaded(program.text)
    computes = computes_in(function)
    assert {op["name"] for op in summary["ops"]} == set(computes)
    for tensor in summary["tensors"]:
        assert len(set(tensor["classes"])) == len(tensor["classes"])
    for op in summary["ops"]:
        start = Schedule().select(op["name"])
        for found in op["classes"]:
            spreads = start.expand_dim(found["name"], 1), start.lift(found["name"])
            assert any(applies(function, step) for step in spreads) == found["spread"]
    for pair in summary["compute_at"]:
        for position in pair["classes"]:
            step = Schedule().select(pair["consumer"]).fuse(pair["producer"], position["name"])
            assert applies(function, step) == position["fusable"], (pair, position)


@pytest.mark.parametrize("seed", seeds())
def test_fusing_neighbours_is_legal_where_brute_force_finds_the_data_local(seed):
    computes = computes_in(offloaded(random_graph(seed, length=4).text)).values()
    for producer, consumer in combinations(computes, 2):
        root = producer.distribution[-1].window.root
        reads_result = any(operand.window.root is root for operand in consumer.distribution)
        if reads_result and not why_not_neighbours(producer, consumer):
            for name in wide_classes(consumer):
                local = is_local(producer, consumer, consumer.dim_names.index(name))
                assert (why_not_fuse_at(producer, consumer, [name]) is None) == local


def test_a_class_of_one_element_has_the_same_name_for_explain_and_for_fuse(tmp_path):
    path = tmp_path / "p.mlir"
    path.write_text(b.to_mlir(lambda: b.exp(b.max(b.tensor([4, 6]), 1, keepdims=True)) + 1))
    pair = autosched.explain(path).summary["compute_at"][-1]
    at = [position["name"] for position in pair["classes"] if position["fusable"]]
    assert len(at) == 2
    schedule = Schedule().select(pair["consumer"]).fuse(pair["producer"], at)
    assert autosched.apply(path, schedule).count("cnm.compute") == 2


def test_an_independent_op_between_two_computes_moves_out_of_the_way():
    def program():
        shared = b.tensor([4], "i32", axes="i") + 1
        return shared * 2, shared * 3

    x, function = np.arange(4, dtype="i4"), offloaded(b.to_mlir(program))
    for consumer, producer in (("op2", "op0"), ("op1", "op2")):
        fused = apply_schedule(function, Schedule().select(consumer).fuse(producer, "i"))
        assert_same(execute(fused, [x]), {"result0": 2 * x + 2, "result1": 3 * x + 3})


@pytest.mark.parametrize("seed", seeds(1 / 2))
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
