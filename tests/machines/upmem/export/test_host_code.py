"""The C of fused computes on the host gives the reference's results."""

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.cost.host_only import best_on_host
from autosched.errors import VerificationError
from autosched.schedule.schedule import apply_schedule
from tests import random_loops, random_scans
from tests.harness import assert_same, offloaded, seeds
from tests.machines.upmem.export.exported import emulate, exported, needs_compiler
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_ragged import random_rows
from tests.space.test_host_fusion import MACHINE, narrow_layers

pytestmark = needs_compiler
VECTORIZED = "CFLAGS=-O3 -Werror"
MAKERS = [
    lambda seed: random_graph(seed, 6, (2, 3, 4, 8)),
    narrow_layers,
    lambda seed: random_program(seed, extents=(1, 3, 8, 9)),
    random_loops.random_loop,
    random_scans.random_scan,
    random_rows,
]


def on_host(text, folder):
    function = offloaded(text)
    fused = apply_schedule(function, best_on_host(function, MACHINE.values)[0])
    return exported(fused, MACHINE.target, folder, VECTORIZED).function


@pytest.mark.parametrize("seed", seeds())
def test_on_random_programs(seed, tmp_path):
    program = MAKERS[seed % len(MAKERS)](seed)
    function = on_host(program.text, tmp_path)
    assert_same(emulate(tmp_path, function, program.inputs, calls=2).outputs, program.outputs)


def test_a_product_with_an_epilogue_walks_its_rows_and_passes_the_check(tmp_path):
    def layer():
        w = b.cast(b.tensor([12, 16], "i8"), "f32") * b.tensor([16], "f32")
        return b.tanh(b.tensor([3, 12], "f32") @ w + b.tensor([16], "f32"))

    (path := tmp_path / "layer.mlir").write_text(text := b.to_mlir(layer))
    schedule = best_on_host(offloaded(text), MACHINE.values)[0]
    folder = autosched.export(path, tmp_path / "c", schedule=schedule, target="tiny", check=True)
    code = (folder / "host.c").read_text().partition("static int compute_0")[2]
    assert "compute_1" not in code and "[16] = {0};" in code


def test_an_index_is_still_checked_when_its_lookup_is_fused(tmp_path):
    def bags():
        return b.sum(b.gather(b.tensor([5, 16], "i32"), b.tensor([2, 9], "i32"), 0), 1)

    function = on_host(b.to_mlir(bags), tmp_path)
    table, at = (
        np.arange(80, dtype="i4").reshape(5, 16),
        np.arange(18, dtype="i4").reshape(2, 9) % 5,
    )
    assert_same(
        emulate(tmp_path, function, [table, at]).outputs, {"result0": table[at].sum(1, "i4")}
    )
    with pytest.raises(VerificationError, match="the index 5 is out of range"):
        emulate(tmp_path, function, [table, at + 1])
