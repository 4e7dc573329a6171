func.func @histogram(%keys: memref<64xi32>, %counts: memref<10xi32>) {
  cnm.compute
    ins(%keys[() -> ()] : memref<64xi32>)
    outs(%counts[() -> ()] : memref<10xi32>)
    on hierarchy<>
    do (%own: memref<64xi32>, %bins: memref<10xi32>) {
      affine.for %n = 0 to 64 {
        %key = memref.load %own[%n] : memref<64xi32>
        %at = arith.index_cast %key : i32 to index
        %one = arith.constant 1 : i32
        %old = memref.load %bins[%at] : memref<10xi32>
        %new = arith.addi %old, %one : i32
        memref.store %new, %bins[%at] : memref<10xi32>
      }
    }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.split_reduction %c loop 0 by factor 8 combine 4 locked : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %partial = memref.alloc() : memref<2x10xi32>
// CHECK: outs(%partial[(d0, d1) -> (d0)] : memref<2x10xi32>)
// CHECK-NEXT: on hierarchy<2x4>
// CHECK: %bins_tile = memref.alloca() {cnm.shared} : memref<10xi32, "scratchpad">
// CHECK: levels = array<i64: 0, 1>
// CHECK-NOT: cnm.compute
// CHECK: affine.for %{{.*}} = 0 to 2 {
// CHECK: memref.load %partial
