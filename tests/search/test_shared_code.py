"""A program of many ops takes about as long as its parts, which share an instruction memory."""

import random

import pytest

import autosched
from autosched import builder as b
from autosched.api.programs import target_of
from autosched.cli.display import outcome
from autosched.machines.registry import machine_of
from autosched.machines.upmem.export import stand_in
from autosched.machines.upmem.layout.layout import launch_argument
from autosched.machines.upmem.layout.routines import linked_instructions
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import apply_schedule
from tests.harness import assert_same, offloaded, random_inputs, seeds
from tests.machines.upmem.export.exported import (
    code_size,
    exported,
    needs_clang,
    needs_compiler,
    run,
)

TIGHT = 1300
"""So many instructions hold the kernels of `layers` only if their code is cut."""


def random_op(rng):
    """Return a function that builds one op on inputs of its own, with odd sizes."""

    def odd(low, high):
        return round(low * (high / low) ** rng.random()) | 1

    dtype, rows, columns = rng.choice(["i8", "i32", "f32"]), odd(30, 5000), odd(30, 3000)
    length, side = odd(1000, 5_000_000), odd(10, 200)
    return rng.choice(
        [
            lambda: b.einsum(
                "ik,k->i", b.tensor([rows, columns], dtype), b.tensor([columns], dtype)
            ),
            lambda: b.einsum(
                "ik,kj->ij", b.tensor([rows, side], dtype), b.tensor([side, side], dtype)
            ),
            lambda: b.tensor([length], dtype) + b.tensor([length], dtype),
            lambda: b.einsum("ik->i", b.tensor([rows, columns], dtype)),
            lambda: b.einsum("i,i->", b.tensor([length], dtype), b.tensor([length], dtype)),
        ]
    )


def tuned(build, folder, **config):
    folder.mkdir()
    (file := folder / "program.mlir").write_text(b.to_mlir(build))
    config = {"workload": {"file": str(file)}, "objective": "device"} | config
    return autosched.tune(config, out=folder / "run", report=False)


@pytest.mark.parametrize("seed", seeds(1 / 24, start=1))
def test_independent_ops_take_their_own_times_and_the_choice_of_their_kernels(seed, tmp_path):
    rng = random.Random(seed)
    ops, target = [random_op(rng) for _ in range(rng.randint(2, 4))], target_of("upmem-server")
    config = {"target": "upmem-server", "verify": False, "search": {"trials": 2 * len(ops)}}
    alone = [tuned(op, tmp_path / f"op{n}", **config) for n, op in enumerate(ops)]
    whole = tuned(lambda: [op() for op in ops], tmp_path / "whole", **config)
    choosing = []
    for compute in (x for result in alone for x in result.description["computes"].values()):
        units = tuple(compute["units"].values())
        choosing.append(launch_argument(1 + bool(compute["combine"]), units, units, target))
    parts = sum(result.summary["best"]["device_s"] for result in alone)
    limit = 1.05 * parts + machine_of(target).total(choosing).seconds
    assert whole.summary["best"]["device_s"] <= limit


def layers():
    x = b.tensor([4, 24], "f32")
    for depth, columns in ((24, 20), (20, 28), (28, 12), (12, 24)) * 2:
        x = b.maximum(x @ b.tensor([depth, columns], "f32") + b.tensor([columns], "f32"), 0)
    return x


def with_memory(instructions):
    code = {"memory": 8 * instructions, "registers": 22, "saved_registers": 8, "unrolls": 150}
    return {"base": "tiny", "dpu": {"code": code}}


def tuned_tightly(folder, trials):
    space = {"allow": ["share", "fuse", "unroll"], "units": {"dpu": [4], "tasklet": [4]}}
    return tuned(
        layers, folder / "run", target=with_memory(TIGHT), space=space, search={"trials": trials}
    )


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    return tuned_tightly(tmp_path_factory.mktemp("tight"), 12)


def test_tasks_give_up_a_little_speed_to_share_one_binary(tight):
    summary = tight.summary
    tasks = sum(task["best_s"] * task["count"] for task in summary["tasks"])
    assert summary["best"]["verified"] and not (summary["reloads"] or summary["baseline_wins"])
    assert any(task["best_s"] > task["fastest_s"] for task in summary["tasks"])
    assert summary["best"]["device_s"] <= 1.05 * tasks


@needs_compiler
@needs_clang
def test_that_binary_is_right_and_within_its_estimate(tight, tmp_path):
    function = offloaded(b.to_mlir(layers))
    scheduled, inputs = apply_schedule(function, tight.schedule), random_inputs(function, 0)
    layout = exported(scheduled, target_of(with_memory(TIGHT)), tmp_path)
    assert_same(run(layout, tmp_path, inputs), evaluate(function, inputs).outputs)
    functions = stand_in.compiled(tmp_path / "dpu.c", "-DNR_TASKLETS=4")
    routines = frozenset().union(*(kernel.code.routines for kernel in layout.kernels.values()))
    size = sum(len(x.instructions) for x in functions.values()) + linked_instructions(routines)
    assert size <= code_size(layout) <= TIGHT


def test_reloads_have_a_row_of_their_own(tmp_path):
    result = tuned_tightly(tmp_path, 1)
    summary = result.summary
    *own, reloads = summary["layers"]
    assert reloads["name"] == "reload" and summary["reloads"] >= 2
    assert reloads["device_s"] == pytest.approx(0.04 * summary["reloads"])
    assert sum(layer["device_s"] for layer in own) < 0.04
    text = outcome(result)
    assert "The baseline wins" in text and f"changes binary {summary['reloads']:.0f} times" in text
