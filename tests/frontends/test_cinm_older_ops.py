"""The cinm dialect's older ops and syntax, against plain numpy."""

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.cli.explanation import explanation
from autosched.config.config import load_config
from autosched.config.workload import load_source, load_workload
from tests.harness import EXPERIMENTS, assert_same, execute

A, B, V, W = "tensor<3x4xT>", "tensor<4x3xT>", "tensor<4xT>", "tensor<3xT>"
SQUARE = "tensor<3x3xT>"


def divide(a, b):
    return a / b if a.dtype.kind == "f" else np.trunc(a / b)


CASES = [
    (f"add %a, %c : {A}", A, lambda a, c, **_: a + c),
    (f"sub %a, %c : {A}", A, lambda a, c, **_: a - c),
    (f"mul %a, %c {{cinm.notile}} : {A}", A, lambda a, c, **_: a * c),
    (f"div %a, %c : {A}", A, lambda a, c, **_: divide(a, c)),
    (f"adds %a, %s : {A}", A, lambda a, s, **_: a + s),
    (f"subs %a, %s : {A}", A, lambda a, s, **_: a - s),
    (f"muls %a, %s : {A}", A, lambda a, s, **_: a * s),
    (f"divs %a, %s : {A}", A, lambda a, s, **_: divide(a, s)),
    (f"element_wise abs (%a) : {A}", A, lambda a, **_: abs(a)),
    (f"element_wise square (%a) : {A}", A, lambda a, **_: a * a),
    (f"gemv %a, %v : ({A}, {V}) -> {W}", W, lambda a, v, **_: a @ v),
    (f"gemm %a, %b : ({A}, {B}) -> {SQUARE}", SQUARE, lambda a, b, **_: a @ b),
    (f"gemm %a, %b plus %q : ({A}, {B}) -> {SQUARE}", SQUARE, lambda a, b, q, **_: a @ b + q),
    (f"reduce add (%a) : {A} -> {W}", W, lambda a, **_: a.sum(1)),
    (f"reduce mul (%a) {{dimensions = array<i64: 0>}} : {A} -> {V}", V, lambda a, **_: a.prod(0)),
    (f"reduce max (%v) : {V} -> T", "T", lambda v, **_: v.max()),
    (f"reduce min (%v) : {V} -> tensor<T>", "tensor<T>", lambda v, **_: v.min()),
    (f"reduce add (%a) : {A}", "T", lambda a, **_: a.sum()),
    (f"min %a : {A}", "T", lambda a, **_: a.min()),
    (f"max %v : {V}", "T", lambda v, **_: v.max()),
]


@pytest.mark.parametrize(("element", "dtype"), [("i32", np.int32), ("f64", np.float64)])
def test_each_op_agrees_with_numpy(element, dtype, tmp_path):
    cases = list(CASES)
    if element == "f64":
        cases.append((f"element_wise exp (%a) : {A}", A, lambda a, **_: np.exp(a)))
    names, types = ", ".join(f"%r{n}" for n in range(len(cases))), ", ".join(c[1] for c in cases)
    ops = "\n".join(f"\t%r{n} = cinm.op.{case[0]}" for n, case in enumerate(cases))
    text = f"""func.func @f(%a: {A}, %c: {A}, %b: {B}, %v: {V}, %q: {SQUARE}, %s: T) -> ({types}) {{
      {names} = cinm.compute -> {types} {{\n{ops}\n cinm.yield {names} : {types} }}
      return {names} : {types} }}"""
    (tmp_path / "f.mlir").write_text(text.replace("T", element))
    generator = np.random.default_rng(0)
    shapes = {"a": (3, 4), "c": (3, 4), "b": (4, 3), "v": (4,), "q": (3, 3), "s": ()}
    x = {
        name: np.asarray(generator.choice([-9, -7, -2, 3, 5, 8], s), dtype)
        for name, s in shapes.items()
    }
    x["v"] = -abs(x["v"])
    expected = {f"result{n}": np.asarray(case[2](**x), dtype) for n, case in enumerate(cases)}
    assert_same(autosched.run(tmp_path / "f.mlir", list(x.values())), expected)


BENCHMARK = """func.func @bench(%x: tensor<?xi8>) {
	%w = tensor.empty() : tensor<6x4xi8>
	%y = cinm.compute attributes { workgroupShape = array<i64: 2, 16>, bufferSizesInBytes = array<i64: 0, 64> } -> tensor<6xi32> {
		%y = cinm.op.gemv %w, %x : (tensor<6x4xi8>, tensor<?xi8>) -> tensor<6xi32>
		%again = cinm.op.gemv %w, %x : (tensor<6x4xi8>, tensor<?xi8>) -> tensor<6xi32>
		cinm.yield %y : tensor<6xi32>
	}
	affine.for %i = 0 to 2 {
		%top = cinm.compute -> i8 {
			%top = cinm.op.max %w : tensor<6x4xi8>
			cinm.yield %top : i8
		}
	}
	return
}
"""


def test_a_benchmark_with_no_signature_is_tuned_and_verified(tmp_path):
    (path := tmp_path / "b.mlir").write_text(BENCHMARK)
    config = {"workload": {"file": str(path), "shapes": {"arg0": [4]}}, "target": "tiny"}
    workload = load_workload(load_config(config))
    oracle = workload.oracle(0)
    x, w = oracle.inputs
    product = w.astype(np.int32) @ x
    expected = {"result0": product, "result1": product, "result2": np.asarray(w.max())}
    assert_same(oracle.outputs, expected)
    assert_same(execute(workload.function, oracle.inputs), expected)
    assert load_source(load_config(config)).notes == {"workgroup_shape": [2, 16]}
    assert "2x16" in explanation(autosched.explain(config).graph)
    assert autosched.run(path, [x, w]) == {}
    assert autosched.apply(config).count("cnm.compute") == 3
    assert autosched.tune(config, out=tmp_path / "run", trials=2).summary["best"]["verified"]


def test_unbound_sizes_are_explained_but_not_applied():
    path = EXPERIMENTS / "workloads" / "kernels.mlir"
    classes = autosched.explain(path, function="gemv").graph["classes"]
    assert [found["kind"] for found in classes] == ["parallel", "reduction"]
    with pytest.raises(InputError, match=r"arg0, a tensor<\?x\?xi32>, has a dynamic size"):
        autosched.apply(path, function="gemv")


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("gemv %a, %v : (tensor<3x4xi32>, tensor<5xi32>) -> tensor<3xi32>", "cinm.op.gemv"),
        ("reduce xor (%v) : tensor<5xi32>", "'xor' is not supported"),
        ("reduce add (%a) : tensor<3x4xi32> -> tensor<4xi32>", r"shape \[3\]"),
        ("topK 2 (%v) : tensor<5xi32>", "cinm.op.topK is not supported"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(op, cause, tmp_path):
    text = f"func.func @f(%a: tensor<3x4xi32>, %v: tensor<5xi32>) {{\n%r = cinm.op.{op}\nreturn }}"
    (tmp_path / "f.mlir").write_text(text)
    with pytest.raises(InputError, match=f"f.mlir:2:.*{cause}"):
        autosched.apply(tmp_path / "f.mlir")
