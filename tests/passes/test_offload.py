import numpy as np
import pytest

from autosched import InputError
from autosched.reference.evaluate import evaluate
from tests.harness import assert_same, execute, offloaded


def test_tensors_keep_their_values_through_loops_slices_and_calls():
    function = offloaded("""
    func.func private @twice(%t: tensor<3xi32>) -> tensor<3xi32> {
      %r = linalg.add ins(%t, %t : tensor<3xi32>, tensor<3xi32>) outs(%t : tensor<3xi32>) -> tensor<3xi32>
      return %r : tensor<3xi32>
    }
    func.func @main(%x: tensor<2x3xi32>, %y: tensor<2x3xi32>) -> (tensor<2x3xi32>, tensor<6xi32>) {
      %a, %b = affine.for %i = 0 to 2 iter_args(%p = %x, %q = %y) -> (tensor<2x3xi32>, tensor<2x3xi32>) {
        %row = tensor.extract_slice %p[%i, 0] [1, 3] [1, 1] : tensor<2x3xi32> to tensor<3xi32>
        %new = func.call @twice(%row) : (tensor<3xi32>) -> tensor<3xi32>
        %r = tensor.insert_slice %new into %q[%i, 0] [1, 3] [1, 1] : tensor<3xi32> into tensor<2x3xi32>
        affine.yield %r, %p : tensor<2x3xi32>, tensor<2x3xi32>
      }
      %flat = tensor.collapse_shape %b [[0, 1]] : tensor<2x3xi32> into tensor<6xi32>
      return %a, %flat : tensor<2x3xi32>, tensor<6xi32>
    }""")
    x, y = np.arange(12, dtype=np.int32).reshape(2, 2, 3)
    expected = {"result0": np.stack([x[0], 2 * y[1]]), "result1": np.concatenate([2 * x[0], y[1]])}
    assert_same(execute(function, [x, y]), expected)
    assert_same(evaluate(function, [x, y]).outputs, expected)


def test_a_sum_into_new_memory_starts_from_zero_in_every_call():
    function = offloaded("""
    func.func @f(%x: tensor<4xi32>, %y: memref<4xi32>) -> tensor<i32> {
      %empty = tensor.empty() {my.note} : tensor<i32>
      %xx = linalg.dot ins(%x, %x : tensor<4xi32>, tensor<4xi32>) outs(%empty : tensor<i32>) -> tensor<i32>
      %yy = memref.alloc() : memref<i32>
      linalg.dot ins(%y, %y : memref<4xi32>, memref<4xi32>) outs(%yy : memref<i32>)
      return %xx : tensor<i32>
    }""")
    x, y = np.arange(8, dtype=np.int32).reshape(2, 4)
    assert_same(execute(function, [x, y]), {"result0": x @ x, "result1": y @ y})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("func.func @f(%a: memref<4xf80>, %b: tensor<?xi32>) { return }", "(?s)dynamic size.*f80"),
        ("func.func @f(%a: memref<0x4xi32>) { return }", "size of 0"),
        ("func.func @f() { return } func.func @g() { return }", "one of the functions f, g"),
        ("func.func @f() { %c = arith.constant 99999999999999999999 : index return }", "64 bits"),
        (
            "func.func @f(%x: memref<8xi32>) { %v = memref.subview %x[] [8] [1] : memref<8xi32> to memref<8xi32> return }",
            "takes 1 offsets",
        ),
        ("func.func @f() { func.call @f() : () -> () return }", "recursive"),
        (
            "func.func @f(%a: memref<4xi32>) -> i32 { %v = affine.load %a[4] : memref<4xi32> return %v : i32 }",
            "1:.*out of bounds",
        ),
    ],
)
def test_what_cannot_run_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=cause):
        offloaded(text)


def test_each_of_two_equal_ops_gets_the_values_of_its_indices():
    generic = """linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
        ins(%in : tensor<4xi32>) outs(%empty : tensor<4xi32>) {
      ^bb0(%v: i32, %old: i32):
        %i = linalg.index 0 : index
        %n = arith.index_cast %i : index to i32
        %sum = arith.addi %v, %n : i32
        linalg.yield %sum : i32
      } -> tensor<4xi32>""".replace("#same", "affine_map<(i) -> (i)>")
    function = offloaded(f"""
    func.func @f(%x: tensor<4xi32>, %y: tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>) {{
      %empty = tensor.empty() : tensor<4xi32>
      %a = {generic.replace("%in", "%x")}
      %b = {generic.replace("%in", "%y")}
      return %a, %b : tensor<4xi32>, tensor<4xi32>
    }}""")
    x, y = np.arange(8, dtype=np.int32).reshape(2, 4)
    assert_same(execute(function, [x, y]), {"result0": x + x, "result1": y + x})


SLICE_OF_A_SLICE = """
func.func @f(%x: tensor<4x6x8xi32>, %n: index, %i: index) -> tensor<3xi32> {
  %plane = tensor.extract_slice %x[%n, 0, 0] [1, 6, 8] [1, 1, 1] : tensor<4x6x8xi32> to tensor<6x8xi32>
  %row = tensor.extract_slice %plane[%i, 2] [1, 3] [1, 2] : tensor<6x8xi32> to tensor<3xi32>
  %y = arith.addi %row, %row : tensor<3xi32>
  return %y : tensor<3xi32>
}"""


def test_a_slice_of_a_slice_copies_only_itself():
    function, x = offloaded(SLICE_OF_A_SLICE), np.arange(192, dtype=np.int32).reshape(4, 6, 8)
    copies = [op for op in function.walk() if op.name == "memref.copy"]
    assert {op.destination.type.get_shape() for op in copies} == {(3,)}
    found = execute(function, [x, np.array(2), np.array(4)])["result0"]
    np.testing.assert_array_equal(found, 2 * x[2, 4, 2::2])
    with pytest.raises(InputError, match="out of range"):
        execute(function, [x, np.array(2), np.array(-1)])
    inner = SLICE_OF_A_SLICE.replace("0, 0] [1, 6", "1, 0] [1, 5").replace("<6x8", "<5x8")
    with pytest.raises(InputError, match="out of range"):
        execute(offloaded(inner), [x, np.array(2), np.array(-1)])
