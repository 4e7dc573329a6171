"""Files that must give their exact result or one located message, and never a wrong answer."""

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.reference.evaluate import evaluate
from tests.harness import execute, offloaded, python_calls
from tests.mlir_files import assert_gives, written
from tests.onnx_models import one_node, real

T, M = "tensor<2x2xi32>", "memref<2x2xi32>"
MAPS = "indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ['parallel', 'parallel']"


@pytest.mark.parametrize(
    "op",
    [
        f"%r = arith.addi %t, %t {{@}} : {T}",
        f"%r = arith.cmpi slt, %t, %t {{@}} : {T}",
        f"%r = linalg.matmul {{@}} ins(%t, %t : {T}, {T}) outs(%t : {T}) -> {T}",
        f"%r = linalg.map {{ arith.addi {{@}} }} ins(%t, %t : {T}, {T}) outs(%t : {T})",
        f"linalg.generic {{{MAPS}, @}} outs(%m : {M}) {{ ^bb0(%o: i32): linalg.yield %o : i32 }}",
        f"%r = tensor.collapse_shape %t [[0, 1]] {{@}} : {T} into tensor<4xi32>",
        f"%r = tensor.extract_slice %t[0, 0] [2, 2] [1, 1] {{@}} : {T} to {T}",
        f"%r = 'tensor.empty'() <{{@}}> : () -> {T}",
        f"%r = affine.load %m[0, 0] {{@}} : {M}",
        f"memref.copy %m, %m {{@}} : {M} to {M}",
        "affine.for %i = 0 to 2 { } {@}",
        "cinm.compute attributes {@} { }",
    ],
)
def test_an_unknown_attribute_is_refused_unless_it_has_a_prefix_or_no_value(op, tmp_path):
    def file(attribute):
        line = op.replace("@", attribute).replace("'", '"')
        return written(tmp_path, f"func.func @f(%t: {T}, %m: {M}) {{\n{line}\nreturn }}")

    with pytest.raises(InputError, match=r"f.mlir:2:.*'saturate' is unknown"):
        autosched.apply(file("saturate = 1"))
    if "<{" not in op:
        assert "func.func @f" in autosched.apply(file("vendor.saturate = {at = 1}"))
    if "<{" in op or "cinm" in op:
        with pytest.raises(InputError, match=r"f.mlir:2:.*'root_op' is unknown"):
            autosched.apply(file("root_op"))
    else:
        assert autosched.apply(file("root_op")) == autosched.apply(file("unit_too = unit"))


def test_a_bare_attribute_that_mlir_heeds_is_no_marker(tmp_path):
    text = """func.func @f(%x: i8, %n: index) -> i8 attributes {entry} {
      %one = arith.constant 1 : index
      %y = scf.for %i = %one to %n step %one iter_args(%h = %x) -> i8 {
        %s = arith.addi %h, %h : i8
        scf.yield %s : i8
      } {expand_me}
      return %y : i8 }"""
    assert_gives(tmp_path, text, [np.int8(3), np.int64(4)], [24])
    with pytest.raises(InputError, match=r"f.mlir:3:.*'unsignedCmp' is unknown"):
        autosched.apply(written(tmp_path, text.replace("expand_me", "unsignedCmp")))


@pytest.mark.parametrize(
    ("op", "opset", "shapes", "attributes", "cause"),
    [
        ("Relu", 17, [(2,)], {"slope": 1.0}, "Unrecognized attribute: slope"),
        ("Conv", 17, [(1, 1, 5), (1, 1, 3)], {"kernel_shape": [2]}, "kernel_shape differs"),
        ("Conv", 17, [(1, 1, 5), (1, 1, 3)], {"auto_pad": "VALID", "pads": [1, 1]}, "pads differ"),
        ("Split", 18, [(4,)], {"num_outputs": 2}, "num_outputs is 2"),
        ("Dropout", 6, [(4,)], {"is_test": 0}, "training mode"),
    ],
)
def test_no_onnx_attribute_is_passed_over(op, opset, shapes, attributes, cause, tmp_path):
    path = one_node(tmp_path, op, opset, [real(*shape) for shape in shapes], 1, **attributes)
    with pytest.raises(InputError, match=f"the {op} node.*{cause}"):
        autosched.apply(path)


@pytest.mark.parametrize("count", [2, 200])
def test_constants_keep_the_signs_of_zeros(count, tmp_path):
    t, zeros = f"tensor<{count}xf32>", np.tile(np.float32([-0.0, 0.0]), count // 2)
    text = f"""func.func @f(%x: {t}) -> ({t}, {t}) {{
      %mixed = arith.constant dense<{zeros.tolist()}> : {t}
      %minus = arith.constant dense<-0.0> : {t}
      %a = math.copysign %x, %mixed : {t}
      %b = arith.addf %minus, %mixed : {t}
      return %a, %b : {t}, {t} }}"""
    ones = np.ones(count, "f4")
    expected = [np.copysign(ones, zeros), zeros]
    assert_gives(tmp_path, text, [ones], expected)
    assert_gives(tmp_path, autosched.apply(tmp_path / "f.mlir"), [ones], expected)


@pytest.mark.parametrize(
    ("source", "target", "is_spread"),
    [
        ((0, 1), (1, 1), False),
        ((1, 1), (0, 1), False),
        ((0, 2), (0, 1), False),
        ((0, 1), (0, 1), True),
        ((0, 2), (1, 2), True),
        ((5, 1), (0, 1), True),
    ],
)
def test_overlapping_operands_give_the_result_of_the_loop(source, target, is_spread, tmp_path):
    s, t = (f"memref<5xi32, strided<[{step}], offset: {at}>>" for at, step in (source, target))
    text = f"""func.func @f(%m: memref<10xi32>) {{
      %s = memref.subview %m[{source[0]}] [5] [{source[1]}] : memref<10xi32> to {s}
      %t = memref.subview %m[{target[0]}] [5] [{target[1]}] : memref<10xi32> to {t}
      linalg.sub ins(%t, %s : {t}, {s}) outs(%t : {t})
      return }}"""
    expected = (given := np.arange(10, dtype="i4") ** 3).copy()
    for i in range(5):
        expected[target[0] + i * target[1]] -= expected[source[0] + i * source[1]]
    assert_gives(tmp_path, text, [given], {"arg0": expected})
    assert ("hierarchy<5>" in autosched.apply(tmp_path / "f.mlir")) == is_spread


def test_a_body_that_loads_from_its_output(tmp_path):
    text = """func.func @f(%m: memref<4xi32>) {
      %zero = arith.constant 0 : index
      linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%m : memref<4xi32>) {
      ^bb0(%old: i32):
        %first = memref.load %m[%zero] : memref<4xi32>
        %new = arith.addi %old, %first : i32
        linalg.yield %new : i32 }
      return }"""
    assert_gives(tmp_path, text, [np.int32([1, 10, 20, 30])], {"arg0": [2, 12, 22, 32]})


@pytest.mark.parametrize("type", ["tensor<2xi32>", "i32"])
def test_a_loop_that_only_rotates_its_values(type, tmp_path):
    types = ", ".join([type] * 3)
    text = f"""func.func @f(%a: {type}, %b: {type}, %c: {type}) -> ({types}) {{
      %r:3 = affine.for %i = 0 to 4 iter_args(%p = %a, %q = %b, %s = %c) -> ({types}) {{
        affine.yield %q, %s, %p : {types} }}
      return %r#0, %r#1, %r#2 : {types} }}"""
    a, b, c = np.int32([[1, 2], [3, 4], [5, 6]] if "tensor" in type else [1, 2, 3])
    assert_gives(tmp_path, text, [a, b, c], [b, c, a])


@pytest.mark.parametrize(("type", "length"), [("i32", 1000), ("index", 200)])
def test_a_long_chain_of_adds(type, length):
    # Doubling uses each value twice, which an analysis must not follow twice.
    adds = (f"%v{n + 1} = arith.addi %v{n}, %v{n if type == 'index' else 0}" for n in range(length))
    text = f"""func.func @f(%m: memref<1x{type}>) {{
      %v0 = affine.load %m[0] : memref<1x{type}>
      {f" : {type} ".join(adds)} : {type}
      affine.store %v{length}, %m[0] : memref<1x{type}>
      return }}"""
    given = np.array([3], "i8" if type == "index" else "i4")
    found = execute(offloaded(text), [given])["arg0"]
    assert found.tolist() == [0 if type == "index" else 3003]


SQUARE = """%v = memref.load %m[] : memref<i32>  %w = arith.muli %v, %v : i32
  memref.store %w, %m[] : memref<i32>"""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("affine.for %i = 0 to 4 step 0 { }", "the step must be positive"),
        ("scf.for %i = %zero to %n step %zero { }", "the step must be positive"),
        ("affine.parallel (%i) = (0) to (4) step (0) { }", "the step must be positive"),
        (f"%c = arith.constant {'7' * 6000} : i32", "the number is too long"),
        (f"%c = arith.constant dense<[1, {'7' * 6000}]> : tensor<2xi32>", "the number is too long"),
        ("%c = arith.constant dense<256> : tensor<2xi8>", "no i8"),
        (f"affine.for %i = 0 to {10**12} {{ {SQUARE} }}", "past the limit"),
        (f"affine.for %i = 0 to 999999 {{ affine.for %j = 0 to 999999 {{ {SQUARE} }} }}", "limit"),
        (f"scf.for %i = %zero to %n step %one {{ {SQUARE} }}", "in sequence, and the limit"),
    ],
    ids=range(9),
)
def test_what_cannot_end_or_be_read_is_refused_at_once(line, cause, tmp_path):
    text = f"""func.func @f(%m: memref<i32>, %n: index) {{
      %zero = arith.constant 0 : index  %one = arith.constant 1 : index\n{line}\nreturn }}"""
    inputs = [np.array(3, "i4"), np.array(10**12)]
    with pytest.raises(InputError, match=f"f.mlir:3:.*{cause}"):
        autosched.run(written(tmp_path, text), inputs)
    with pytest.raises(InputError, match=f"test.mlir:3:.*{cause}"):
        evaluate(offloaded(text), inputs)


def test_a_large_splat_is_not_read_element_by_element(tmp_path):
    def applied(side):
        t = f"tensor<{side}x{side}xi16>"
        text = f"""func.func @f(%x: {t}) -> {t} {{
          %c = arith.constant dense<-5> : {t}
          %y = arith.muli %x, %c : {t}
          return %y : {t} }}"""
        return autosched.apply(written(tmp_path, text))

    assert "arith.constant -5 : i16" in applied(4096)
    assert python_calls(lambda: applied(512)) < 2 * python_calls(lambda: applied(16))
