"""The cinm dialect against plain numpy."""

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.ir.dialect.effects import resident_arguments
from tests.mlir_files import assert_gives, written

A = np.array([[7, -3, 0], [-8, 5, 2]], np.int32)
B = np.array([[2, 2, -5], [3, -4, 1]], np.int32)


def function_of(arguments, ops):
    """A function that returns the result of each op, which comes with its result's type."""
    names, types = ", ".join(f"%r{n}" for n in range(len(ops))), ", ".join(op[1] for op in ops)
    lines = "\n".join(f"\t%r{n} = {op[0]}" for n, op in enumerate(ops))
    return f"func.func @f({arguments}) -> ({types}) {{\n{lines}\nreturn {names} : {types} }}"


def check(folder, arguments, inputs, ops, tolerance=0):
    assert_gives(
        folder, function_of(arguments, ops), inputs, [op[2] for op in ops], None, tolerance
    )


def test_elementwise_on_integers(tmp_path):
    t = "tensor<2x3xi32>"
    cases = {
        "div %a, %b": np.trunc(A / B),
        "mod %a, %b": np.fmod(A, B),
        "and %a, %b": A & B,
        "or %a, %b": A | B,
        "xor %a, %b": A ^ B,
        "not %a": ~A,
        "neg %a": -A,
        "abs %a": abs(A),
    }
    ops = [(f"cinm.op.elementwise {op} : {t}", t, x) for op, x in cases.items()]
    ops.append((f"cinm.op.elementwise sub %a, %b into %a : {t} into {t}", t, A - B))
    transpose = f'"cinm.op.transpose"(%a) {{permutation = array<i64: 1, 0>}} : ({t})'
    ops.append((f"{transpose} -> tensor<3x2xi32>", "tensor<3x2xi32>", A.T))
    check(tmp_path, f"%a: {t}, %b: {t}", [A, B], ops)


def test_elementwise_on_floats(tmp_path):
    t, a, b = "tensor<2x3xf32>", A.astype("f4") / 2, B.astype("f4")
    cases = {
        "mod %a, %b": np.fmod(a, b),
        "neg %a": -a,
        "round %a": np.sign(a) * np.floor(abs(a) + 0.5),
        "reciprocal %b": 1 / b,
        "relu %a": a.clip(0),
        "sigmoid %a": 1 / (1 + np.exp(-a)),
        "gelu %a": a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))),
    }
    ops = [(f"cinm.op.elementwise {op} : {t}", t, x) for op, x in cases.items()]
    check(tmp_path, f"%a: {t}, %b: {t}", [a, b], ops, 1e-6)


def test_reductions(tmp_path):
    t, rows, columns = "tensor<2x3xi32>", "tensor<2xi32>", "tensor<3xi32>"
    floats, unsigned = np.float32([[np.nan, -2, -1], [3, 4, 5]]), A.view("u4")
    ops = [
        (f"cinm.op.reduce {op} : {t} -> {result}", result, x)
        for op, result, x in [
            ("add (%a) dim 0", columns, A.sum(0)),
            ("add (%a) {dimension = 0}", columns, A.sum(0)),
            ("mul (%a) dim -1", rows, A.prod(1)),
            ("minsi (%a) {dimension = -2 : i64}", columns, A.min(0)),
            ("maxsi (%a)", rows, A.max(1)),
            ("maxui (%a)", rows, unsigned.max(1)),
            ("minui (%a)", rows, unsigned.min(1)),
        ]
    ]
    folds = {"maximumf": np.max, "minimumf": np.min, "maxnumf": np.nanmax, "minnumf": np.nanmin}
    for method, fold in folds.items():
        op = f"cinm.op.reduce {method} (%f) : tensor<2x3xf32> -> tensor<2xf32>"
        ops.append((op, "tensor<2xf32>", fold(floats, 1)))
    check(tmp_path, f"%a: {t}, %f: tensor<2x3xf32>", [A, floats], ops, 1e-9)


def test_products(tmp_path):
    a, b = (np.random.default_rng(n).integers(-128, 128, (2, 3, 3), np.int8) for n in range(2))
    x, wide = b[:, 0].copy(), a.astype(np.int32)
    m, v, y, c = "tensor<2x3x3xi8>", "tensor<2x3xi8>", "tensor<2x3xi32>", "tensor<2x3x3xi32>"
    product = (wide @ x[..., None])[..., 0]
    ops = [
        (f"cinm.op.batch_gemm %a, %b : {m}, {m} -> {c}", c, wide @ b),
        (f"cinm.op.batch_gemv %a, %x into %c : {m}, {v} into {y} -> {y}", y, product),
        (
            f"cinm.op.batch_gemv %a, %x plus %c into %r1 : {m}, {v} plus {y} into {y} -> {y}",
            y,
            product + A,
        ),
    ]
    check(tmp_path, f"%a: {m}, %b: {m}, %x: {v}, %c: {y}", [a, b, x, A], ops)


def test_memrefs_accumulate_and_elementwise_overwrites(tmp_path):
    m, v, y = "memref<2x3xi32>", "memref<3xi32>", "memref<2xi32>"
    text = f"""func.func @f(%a: {m}, %x: {v}, %c: {y}, %y: {y}, %s: {v}, %o: {m}) {{
      cinm.op.gemv %a, %x plus %c into %y : {m}, {v} plus {y} into {y}
      cinm.op.reduce add (%a) dim 0 into %s : {m} into {v}
      cinm.op.elementwise square %a into %o : {m} into {m}
      return }}"""
    c = B[:, 0].copy()
    expected = {"arg3": 2 * c + A @ B[0], "arg4": B[1] + A.sum(0), "arg5": A * A}
    assert_gives(tmp_path, text, [A, B[0], c, c, B[1], B], expected)


PARTS = """// Only a comment.
// -----
#p = #upmem.platform<2x32>
func.func @f(%w: tensor<2x3xi32> {cinm.static}, %x: tensor<3xi32>) -> tensor<2xi32>
    attributes {cinm.available_platforms = [#p, #cinm.host_platform]} {
  %y = cinm.compute_block on accelerator #upmem.array<16x4, #p>
      (%x = %w : tensor<2x3xi32>, %v = %x : tensor<3xi32>) -> tensor<2xi32> attributes {cinm.debug_tag = "a"} {
    %o = tensor.empty() : tensor<2xi32>
    %y = cinm.op.gemv %x, %v into %o {cinm.tile_sizes = array<i64: 1>} : tensor<2x3xi32>, tensor<3xi32> into tensor<2xi32> -> tensor<2xi32>
    cinm.yield %y : tensor<2xi32>
  }
  return %y : tensor<2xi32>
}
// -----
#p = #upmem.platform<type = v1A, dpus = 64, tasklets = 8>
module {
  func.func @f(%x: tensor<3xi32>, %s: i32 {cinm.static}) -> i32 {
    %y:2 = cinm.compute on platform #p -> tensor<3xi32>, i32 {
      %t = tensor.splat %s : tensor<3xi32>
      %u = cinm.op.elementwise mul %x, %t : tensor<3xi32>
      %y = cinm.op.reduce add (%u) : tensor<3xi32> -> i32
      cinm.yield %u, %y : tensor<3xi32>, i32
    }
    return %y#1 : i32
  }
}
// -----
func.func @broken(%x: tensor<3xi32>) {
  %y = cinm.op.popCount %x : tensor<3xi32>
"""


def test_each_part_of_a_file_stands_alone(tmp_path):
    function = assert_gives(tmp_path, PARTS, [A, B[0]], [A @ B[0]], "f#1")
    assert resident_arguments(function) == [function.args[0]]
    assert_gives(tmp_path, PARTS, [A[0], np.int32(3)], [12], "f#2")
    path = tmp_path / "f.mlir"
    assert read_programs(path, Request("f#1"))[0].notes == {"workgroup_shape": [16, 4]}
    with pytest.raises(InputError, match="choose one of f#1 to f#2"):
        autosched.apply(path, function="f")
    with pytest.raises(InputError, match=r"f.mlir:29:8: cinm.op.popCount is not supported"):
        autosched.apply(path, function="broken")


def test_parts_that_need_each_other_are_one_file(tmp_path):
    text = """!t = tensor<2x3xi32>
    // -----
    func.func private @g(%a: !t) -> !t { %r = arith.addi %a, %a : !t  return %r : !t }
    // -----
    func.func @f(%a: !t) -> !t { %r = func.call @g(%a) : (!t) -> !t  return %r : !t }"""
    assert_gives(tmp_path, text, [A], [2 * A])


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("reduce add (%a) {axis = 0} : T -> tensor<2xi32>", "the attribute 'axis' is unknown"),
        ("reduce add (%a) dim 0 {dimension = 1} : T -> tensor<2xi32>", "given twice"),
        ("reduce add (%a) dim 2 : T -> tensor<2xi32>", "has no axis 2"),
        ("reduce maxnumf (%a) : T -> tensor<2xi32>", "not defined on i32"),
        ("elementwise add %a : T", "takes 2 operands"),
        ("elementwise neg %a, %a : T", "takes 1 operand"),
        ("gemm %a, %a {transpose_b} : T, T -> T", "the attribute 'transpose_b' is unknown"),
        ("quantize %a {scale = 2.0} : T -> T", "cinm.op.quantize is not supported"),
    ],
)
def test_a_wrong_op_is_refused_at_its_line(op, cause, tmp_path):
    text = f"func.func @f(%a: T) {{\n%r = cinm.op.{op}\nreturn }}".replace("T", "tensor<2x2xi32>")
    with pytest.raises(InputError, match=f"f.mlir:2:.*{cause}"):
        autosched.apply(written(tmp_path, text))
