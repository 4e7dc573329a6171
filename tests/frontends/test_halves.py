"""f16 and bf16 from every front end, against sums in doubles."""

import ml_dtypes
import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.frontends.arrays import as_npz
from tests.mlir_files import assert_gives
from tests.onnx_models import one_node

halves = pytest.mark.parametrize(
    ("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)


def whole(dtype, *shape):
    """Small whole numbers, whose sums are exact in f32 and too large to be exact in a half."""
    return np.random.default_rng(len(shape)).integers(0, 4, shape).astype(dtype)


@halves
def test_linalg_sums_in_f32_and_rounds_once(name, dtype, tmp_path):
    text = """func.func @f(%a: K<3x4096xH>, %x: K<4096xH>, %y: K<3xH>) RESULT {
      BIND linalg.matvec ins(%a, %x : K<3x4096xH>, K<4096xH>) outs(%y : K<3xH>) RESULT
      return RETURNED }"""
    inputs = [whole(dtype, 3, 4096), whole(dtype, 4096), np.array([100, -2000, 0.5], dtype)]
    a, x, y = (array.astype(float) for array in inputs)
    on_tensors = {"K": "tensor", "RESULT": "-> K<3xH>", "BIND": "%r =", "RETURNED": "%r : K<3xH>"}
    for words, output in ((on_tensors, "result0"), ({"K": "memref"}, "arg2")):
        program = text
        for word in ("RESULT", "BIND", "RETURNED", "K"):
            program = program.replace(word, words.get(word, ""))
        assert_gives(tmp_path, program.replace("H", name), inputs, {output: a @ x + y})


def test_a_written_loop_rounds_each_step(tmp_path):
    text = """func.func @f(%x: memref<6xf16>, %y: memref<f16>) {
      affine.for %i = 0 to 6 {
        %a = affine.load %x[%i] : memref<6xf16>
        %s = affine.load %y[] : memref<f16>
        %t = arith.addf %s, %a : f16
        affine.store %t, %y[] : memref<f16> }
      return }"""
    assert_gives(tmp_path, text, [np.ones(6, "f2"), np.float16(2046)], {"arg1": 2048})


@halves
def test_constants_in_each_spelling(name, dtype, tmp_path):
    t, table = f"tensor<80x{name}>", np.linspace(-3, 3, 80).astype(dtype)
    infinity = np.array(-np.inf, dtype).view("u2")
    text = f"""func.func @f(%x: {t}) -> ({t}, {t}, tensor<2x{name}>) {{
      %h = arith.constant dense<"0x{table.tobytes().hex()}"> : {t}
      %s = arith.constant dense<0.1> : {t}
      %l = arith.constant dense<[0x{infinity:X}, 1.0e-7]> : tensor<2x{name}>
      %a = arith.mulf %x, %h : {t}
      %b = math.fma %x, %x, %s : {t}
      return %a, %b, %l : {t}, {t}, tensor<2x{name}> }}"""
    wide = table.astype("f4")
    expected = [wide * wide, wide * wide + np.float32(dtype(0.1)), [-np.inf, 1e-7]]
    assert_gives(tmp_path, text, [table], expected)


@halves
def test_the_builder(name, dtype, tmp_path):
    def program():
        x, keys = b.tensor([2, 4096], name), b.tensor([4096], "i32")
        other = "bf16" if name == "f16" else "f16"
        counts = b.scatter(b.full([2], 0, name), keys, 1.0)
        return b.sum(x, 1), b.max(x, 1), b.cast(x, other), counts

    x, keys = whole(dtype, 2, 4096), (np.arange(4096) > 3).astype("i4")
    wide = x.astype(float)
    expected = [wide.sum(1), wide.max(1), wide, [4, 4092]]
    assert_gives(tmp_path, b.to_mlir(program), [x, keys], expected)


def test_an_einsum_is_tuned_and_verified(tmp_path):
    name, dtype = "bf16", ml_dtypes.bfloat16
    workload = {"einsum": "ij,j->i", "sizes": {"i": 64, "j": 2048}, "dtype": name}
    config = {"workload": workload, "target": "upmem-rank", "objective": "device"}
    best = autosched.tune(config, out=tmp_path / "run", trials=1).summary["best"]
    assert best["verified"]
    a, x = whole(dtype, 64, 2048), whole(dtype, 2048)
    (tmp_path / "in.npz").write_bytes(as_npz({"arg0": a, "arg1": x}))
    found = autosched.run(tmp_path / "run" / "scheduled.mlir", tmp_path / "in.npz")["result0"]
    assert found.tobytes() == (a.astype(float) @ x.astype(float)).astype(dtype).tobytes()
    oracle = load_workload(load_config(config)).oracle(0)
    a, x = (array.astype(float) for array in oracle.inputs)
    assert oracle.mismatch({"result0": (a @ x).astype(dtype)}) is None
    assert oracle.mismatch({"result0": (a[:, 32:] @ x[32:]).astype(dtype)})


@halves
def test_onnx_keeps_statistics_in_float(name, dtype, tmp_path):
    x = (np.random.default_rng(0).normal(size=(2, 256)) * 100).astype(dtype)
    path = one_node(tmp_path, "LayerNormalization", 17, [x, np.ones(256, dtype)], 1)
    found, wide = autosched.run(path, [x])["result0"], x.astype(float)
    expected = (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)
    assert found.dtype == dtype
    np.testing.assert_allclose(found.astype(float), expected, float(ml_dtypes.finfo(dtype).eps))
