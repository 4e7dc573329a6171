"""The order in which independent ops are written does not matter."""

import random

import pytest

import autosched
from autosched import builder as b
from autosched.domains.dataflow import dependents
from autosched.ir.analysis.loops import before, following, move
from autosched.ir.dialect.compute import computes_in
from autosched.ir.text.mlir import parse_module, print_op
from tests.harness import assert_same, execute, offloaded, seeds
from tests.random_graphs import random_graph


def chains(alternately):
    tensors = [b.tensor([64, 8], "i32"), b.tensor([32, 4], "i32")]
    ops = [lambda x: x * 3, lambda x: x - b.max(x, 1, keepdims=True), lambda x: x + 1]
    order = [(n, op) for op in ops for n in (0, 1)]
    for n, op in order if alternately else sorted(order, key=lambda pair: pair[0]):
        tensors[n] = op(tensors[n])
    return tensors


def test_chains_that_are_written_alternately_tune_as_well_as_in_a_row(tmp_path):
    times = []
    for alternately in (False, True):
        (path := tmp_path / f"{alternately}.mlir").write_text(b.to_mlir(chains, alternately))
        config = {"workload": {"file": str(path)}, "target": "tiny", "objective": "device"}
        result = autosched.tune(config, out=path.with_suffix(""), trials=6)
        assert len(result.description["computes"]) == 1
        times.append(result.summary["best"]["device_s"])
    assert times[0] == pytest.approx(times[1])


@pytest.mark.parametrize("seed", seeds(1 / 2))
def test_any_order_of_the_ops_gives_one_order_of_computes(seed):
    program, rng = random_graph(seed, length=6), random.Random(seed)
    module = parse_module(program.text)
    *pending, end = module.body.block.first_op.body.block.ops
    while pending:
        waiting = {result for op in pending for result in op.results}
        ready = [op for op in pending if not any(waiting & {*x.operands} for x in op.walk())]
        move([op := rng.choice(ready)], before(end))
        pending.remove(op)
    functions = offloaded(program.text), offloaded(print_op(module))
    assert_same(execute(functions[1], program.inputs), program.outputs)

    def live_kernels(function):
        """Ops that no result depends on come last, in the order of the text."""
        end, live = function.body.block.last_op, []
        for compute in computes_in(function).values():
            if end in dependents(compute, following(compute)):
                live.append((compute.hierarchy, [op.name for op in compute.walk()]))
        return live

    assert live_kernels(functions[0]) == live_kernels(functions[1])
