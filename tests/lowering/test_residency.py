"""Set-up does only what is the same in each call, and the verifier would notice otherwise."""

import numpy as np
import pytest

import autosched
from autosched.backend.executable import Executable
from autosched.lowering import residency
from autosched.space.program_space import ProgramSpace
from tests.harness import SEEDS, assert_same, lowered, offloaded
from tests.random_loops import FORMS, random_loop
from tests.spaces import config_of, points, scheduled


@pytest.mark.parametrize("seed", range(max(SEEDS, len(FORMS))))
def test_each_call_reads_its_own_part_of_a_resident_table(seed):
    config, function = config_of(space="hybrid"), offloaded(random_loop(seed).text)
    space = ProgramSpace(function, config.machine, config.space)
    for candidate in (function, *(scheduled(space, function, x) for x in points(space, 2, seed))):
        executable = Executable(lowered(candidate))
        executable.setup(random_loop(seed).inputs)
        for program in (random_loop(seed, choice) for choice in (2, 0, 4)):
            assert_same(executable(program.inputs), program.outputs)


def tuned(folder, text, **workload):
    (folder / "f.mlir").write_text(text)
    workload = {"file": str(folder / "f.mlir"), **workload}
    config = {"workload": workload, "target": "tiny", "objective": "device"}
    return autosched.tune(config, out=folder / "run", trials=2, report=False)


@pytest.mark.parametrize("seed", range(len(FORMS)))
def test_a_table_read_in_parts_has_a_winner(tmp_path, seed):
    result = tuned(tmp_path, random_loop(seed).text)
    assert result.summary["best"]["verified"]
    moves = "arg0" in result.summary["not_resident"]
    assert moves == ("%chosen" in FORMS[seed]) or FORMS[seed] == ("%c3", "%c1")
    call = autosched.compile(result.folder).bind(arg0=random_loop(seed).inputs[0])
    for program in (random_loop(seed, choice) for choice in (2, 0, 4)):
        assert_same(call(*program.inputs[1:]), program.outputs)


ROW = """
func.func @f(%e: index) -> tensor<64xi32> {
  %t = arith.constant dense<TABLE> : tensor<32x64xi32>
  %row = tensor.extract_slice %t[%e, 0] [1, 64] [1, 1] : tensor<32x64xi32> to tensor<64xi32>
  %y = arith.addi %row, %row : tensor<64xi32>
  return %y : tensor<64xi32>
}""".replace("TABLE", str(np.arange(2048).reshape(32, 64).tolist()))


def test_each_call_reads_its_own_row_of_a_constant(tmp_path):
    call = autosched.compile(tuned(tmp_path, ROW).folder)
    assert [call(row)["result0"][0] for row in (2, 0, 31)] == [256, 0, 3968]


@pytest.mark.parametrize("given", [None, 0, 31])
def test_the_verifier_finds_a_slice_that_is_taken_once(tmp_path, monkeypatch, given):
    monkeypatch.setattr(residency, "_has_constant_scalars", lambda op: True)
    inputs = {}
    if given is not None:
        np.savez(tmp_path / "x.npz", arg0=np.int64(given))
        inputs = {"inputs": str(tmp_path / "x.npz")}
    with pytest.raises(autosched.VerificationError, match="no finalist passed its check"):
        tuned(tmp_path, ROW, **inputs)
