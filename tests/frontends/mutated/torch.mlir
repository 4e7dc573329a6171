util.func public @f(%u: tensor<3xi32>, %at: tensor<3x1xi32>, %a: tensor<i32>) -> tensor<3xi32> {
  %s = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(false) ins(%u, %at : tensor<3xi32>, tensor<3x1xi32>) outs(%u : tensor<3xi32>) {
  ^bb0(%new: i32, %old: i32):
    tm_tensor.yield %new : i32
  } -> tensor<3xi32>
  %r:2 = tm_tensor.scan dimension(0) inclusive(false) ins(%s : tensor<3xi32>) outs(%u, %a : tensor<3xi32>, tensor<i32>) {
  ^bb0(%p: i32, %q: i32):
    %m = arith.maxsi %p, %q : i32
    tm_tensor.yield %m : i32
  } -> tensor<3xi32>, tensor<i32>
  util.return %r#0 : tensor<3xi32>
}
