import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.fingerprints import fingerprint_of
from autosched.config.workload import load_source, load_workload
from autosched.frontends.constants import write_constants
from autosched.ir.text.mlir import print_op

W = np.arange(96, dtype=np.int32).reshape(12, 8) - 40
X = np.arange(8, dtype=np.int32) * 3 - 7


def gemv(constant):
    return f"""func.func @f(%x: tensor<8xi32>) -> tensor<12xi32> {{
  %w = arith.constant {constant} : tensor<12x8xi32>
  %z = arith.constant dense<0> : tensor<12xi32>
  %y = linalg.matvec ins(%w, %x : tensor<12x8xi32>, tensor<8xi32>) outs(%z : tensor<12xi32>) -> tensor<12xi32>
  return %y : tensor<12xi32>
}}
"""


def config_of(folder, weights=W, **keys):
    (folder / "f.mlir").write_text(gemv(f"dense<{weights.tolist()}>"))
    return load_config({"workload": {"file": str(folder / "f.mlir"), **keys}})


def workload_of(*given, **keys):
    return load_workload(config_of(*given, **keys))


def fingerprint(*given, **keys):
    config = config_of(*given, **keys)
    return fingerprint_of(load_source(config), config)


def test_a_large_constant_is_the_last_argument(tmp_path):
    workload = workload_of(tmp_path)
    oracle = workload.oracle(0)
    assert oracle.inputs[1] is workload.constants["w"]
    assert np.array_equal(oracle.outputs["result0"], W @ oracle.inputs[0])
    assert fingerprint(tmp_path) != fingerprint(tmp_path, W + 1)


def test_apply_keeps_constants_inline(tmp_path):
    workload_of(tmp_path)
    text = autosched.apply(tmp_path / "f.mlir", lower=True, constants=tmp_path / "constants.npz")
    (tmp_path / "g.mlir").write_text(text)
    assert not (tmp_path / "constants.npz").exists()
    for name in ("f.mlir", "g.mlir"):
        assert np.array_equal(autosched.run(tmp_path / name, [X])["result0"], W @ X)


def test_stored_programs_share_a_file_of_constants(tmp_path):
    for n in range(2):
        workload = workload_of(tmp_path, W + n)
        (tmp_path / f"{n}.mlir").write_text(print_op(workload.function))
        write_constants(tmp_path / "constants.npz", workload.constants)
    for n in range(2):
        assert np.array_equal(autosched.run(tmp_path / f"{n}.mlir", [X])["result0"], (W + n) @ X)
    np.savez(tmp_path / "constants.npz", w=W)
    with pytest.raises(autosched.InputError, match="'w' is not the constant"):
        autosched.run(tmp_path / "1.mlir", [X])
    (tmp_path / "constants.npz").unlink()
    with pytest.raises(autosched.InputError, match="cannot read the program's constants"):
        autosched.run(tmp_path / "0.mlir", [X])


@pytest.mark.parametrize("form", ["list", "hex"])
def test_long_constants_keep_their_values_and_the_lines_after_them(form, tmp_path):
    w = np.arange(4800, dtype=np.int32).reshape(600, 8) - 99
    data = str(w.tolist()).replace("], ", "],\n") if form == "list" else f'"0x{w.tobytes().hex()}"'
    text = gemv(f"dense<{data}>").replace("<12x", "<600x")
    (path := tmp_path / "f.mlir").write_text(text)
    assert np.array_equal(autosched.run(path, [X])["result0"], w @ X)
    path.write_text(text.replace("return", "my.end"))
    with pytest.raises(autosched.InputError, match=f"f.mlir:{text.count(chr(10)) - 1}:3: my.end"):
        autosched.run(path, [X])


def test_given_inputs_are_used(tmp_path):
    np.savez(tmp_path / "x.npz", arg0=X)
    workload = workload_of(tmp_path, inputs=str(tmp_path / "x.npz"))
    assert np.array_equal(workload.oracle(3).outputs["result0"], W @ X)
    assert fingerprint(tmp_path) != fingerprint(tmp_path, inputs=str(tmp_path / "x.npz"))
