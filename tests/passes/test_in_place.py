"""A loop that updates tensors by elements copies none of them in its trips."""

import numpy as np
from xdsl.dialects import memref

from tests.harness import execute, offloaded

_IN_A_LAYER = """
func.func @f(%x: tensor<8xi32>, %w: tensor<3x8xi32> {cinm.static}) -> tensor<8xi32> {
  %c5 = arith.constant 5 : index
  %y = affine.for %n = 0 to 3 iter_args(%old = %x) -> tensor<8xi32> {
    %row = tensor.extract_slice %w[%n, 0] [1, 8] [1, 1] : tensor<3x8xi32> to tensor<8xi32>
    %sum = cinm.op.elementwise add %old, %row : tensor<8xi32>
    %a, %b = affine.for %i = 0 to 8 iter_args(%p = %sum, %q = %sum)
        -> (tensor<8xi32>, tensor<8xi32>) {
      %v = tensor.extract %p[%i] : tensor<8xi32>
      %square = arith.muli %v, %v : i32
      %p1 = tensor.insert %square into %p[%i] : tensor<8xi32>
      %is_early = arith.cmpi ult, %i, %c5 : index
      %q3 = scf.if %is_early -> tensor<8xi32> {
        %twice = arith.addi %v, %v : i32
        %q1 = tensor.insert %twice into %q[%i] : tensor<8xi32>
        %q2 = bufferization.materialize_in_destination %q1 in %q
            : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
        scf.yield %q2 : tensor<8xi32>
      } else {
        scf.yield %q : tensor<8xi32>
      }
      affine.yield %p1, %q3 : tensor<8xi32>, tensor<8xi32>
    }
    %new = cinm.op.elementwise sub %a, %b : tensor<8xi32>
    affine.yield %new : tensor<8xi32>
  }
  return %y : tensor<8xi32>
}"""


def test_two_tensors_are_updated_in_place_inside_a_loop_over_layers():
    function, draw = offloaded(_IN_A_LAYER), np.random.default_rng(0).integers
    x, weights = draw(-5, 5, 8, np.int32), draw(-5, 5, (3, 8), np.int32)
    found = execute(function, [x, weights])["result0"]
    for row in weights:
        x = x + row
        x = x * x - np.where(np.arange(8) < 5, 2 * x, x)
    np.testing.assert_array_equal(found, x)
    assert all(
        op.parent_op() is function for op in function.walk() if isinstance(op, memref.CopyOp)
    )
