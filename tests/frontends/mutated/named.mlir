func.func @f(%x: tensor<3x2xf32>, %z: f32) -> tensor<2xf32> {
  %e = tensor.empty() : tensor<2x2x2xf32>
  %p = linalg.pack %x padding_value(%z : f32) inner_dims_pos = [0] inner_tiles = [2] into %e : tensor<3x2xf32> -> tensor<2x2x2xf32>
  %t = linalg.transpose ins(%p : tensor<2x2x2xf32>) outs(%e : tensor<2x2x2xf32>) permutation = [2, 0, 1]
  %m = linalg.batch_matmul ins(%p, %t : tensor<2x2x2xf32>, tensor<2x2x2xf32>) outs(%p : tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %i = tensor.splat %z : tensor<2xf32>
  %r = linalg.reduce { arith.maximumf } ins(%m : tensor<2x2x2xf32>) outs(%i : tensor<2xf32>) dimensions = [0, 2]
  return %r : tensor<2xf32>
}
