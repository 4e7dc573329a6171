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
  transform.cnm.merge_dims %c, 0, 1 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: ins(%a[(d0) -> (d0 floordiv 6, d0 mod 6)]
// CHECK: outs(%b[(d0) -> (d0 mod 6, d0 floordiv 6)]
// CHECK: on hierarchy<24>
