func.func @lookup(%table: memref<1500xf32>, %keys: memref<35xi64>, %y: memref<35xf32>) {
  cnm.compute
    ins(%table[(i) -> ()] : memref<1500xf32>, %keys[(i) -> (i)] : memref<35xi64>)
    outs(%y[(i) -> (i)] : memref<35xf32>)
    on hierarchy<35>
    do (%all: memref<1500xf32>, %key: memref<i64>, %out: memref<f32>) {
      %k = memref.load %key[] : memref<i64>
      %n = arith.index_cast %k : i64 to index
      %v = memref.load %all[%n] : memref<1500xf32>
      memref.store %v, %out[] : memref<f32>
    }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.stage %c direct : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage_elements %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %n = arith.index_cast
// CHECK: %all_tile = memref.alloca() : memref<f32, "scratchpad">
// CHECK: memref.subview %all[%n] [1] [1]
// CHECK: memref.load %all_tile[]
