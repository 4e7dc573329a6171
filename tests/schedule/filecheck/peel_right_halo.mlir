func.func @conv(%x: memref<10xi32>, %w: memref<3xi32>, %y: memref<8xi32>) {
  linalg.generic {
    indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]}
    ins(%x, %w : memref<10xi32>, memref<3xi32>) outs(%y : memref<8xi32>) {
  ^bb0(%p: i32, %q: i32, %old: i32):
    %term = arith.muli %p, %q : i32
    %new = arith.addi %old, %term : i32
    linalg.yield %new : i32
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.expand_dim %c dim 0 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: memref.reinterpret_cast %x to offset: [0], sizes: [2, 6], strides: [4, 1]
// CHECK: on hierarchy<2>
// CHECK: affine.parallel (%i) = (0) to (4) {
// CHECK: affine.load %{{.*}}[%k + %i] : memref<6xi32>
