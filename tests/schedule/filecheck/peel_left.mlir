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
  transform.cnm.peel_left %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: affine.for %t = 0 to 4 {
// CHECK: cnm.compute symbols [%t]
// CHECK: ins(%a[(d0)[s0] -> (s0, d0)]
// CHECK: outs(%b[(d0)[s0] -> (d0, s0)]
// CHECK: on hierarchy<6>
