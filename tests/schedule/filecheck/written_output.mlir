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

// LOWER
// CHECK: cnm.scatter %a
// CHECK-NOT: cnm.scatter
// CHECK: cnm.gather
