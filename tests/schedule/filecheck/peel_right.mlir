func.func @transpose(%a: memref<4x6xf32>, %b: memref<6x4xf32>) {
  cnm.compute
    ins(%a[(i, j) -> (i, j)] : memref<4x6xf32>)
    outs(%b[(i, j) -> (j, i)] : memref<6x4xf32>)
    on hierarchy<4x6>
    do (%in: memref<f32>, %out: memref<f32>) {
      %v = memref.load %in[] : memref<f32>
      memref.store %v, %out[] : memref<f32>
    }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.peel_right %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %[[BT:.*]] = memref.transpose %b (d0, d1) -> (d1, d0)
// CHECK: ins(%a[(d0) -> (d0)] : memref<4x6xf32>)
// CHECK: outs(%[[BT]][(d0) -> (d0)] : memref<4x6xf32, strided<[1, 4]>>)
// CHECK: on hierarchy<4>
// CHECK: do (%in: memref<6xf32>, %out: memref<6xf32>)
// CHECK: affine.parallel (%i) = (0) to (6) {
// CHECK: memref.load %in[%i]
// CHECK: memref.store %v, %out[%i]
