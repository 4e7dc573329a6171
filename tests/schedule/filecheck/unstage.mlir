func.func @gemv(%a: memref<8x16xi32>, %x: memref<16xi32>, %y: memref<8xi32>) {
  cnm.compute
    ins(%a[(i) -> (i)] : memref<8x16xi32>, %x[(i) -> ()] : memref<16xi32>)
    outs(%y[(i) -> (i)] : memref<8xi32>)
    on hierarchy<8>
    do (%row: memref<16xi32>, %vec: memref<16xi32>, %out: memref<i32>) {
      affine.for %k = 0 to 16 {
        %p = memref.load %row[%k] : memref<16xi32>
        %q = memref.load %vec[%k] : memref<16xi32>
        %old = memref.load %out[] : memref<i32>
        %term = arith.muli %p, %q : i32
        %new = arith.addi %old, %term : i32
        memref.store %new, %out[] : memref<i32>
      }
    }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.tile %c loop 0 size 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %c loop 0 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.unstage %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK-NOT: scratchpad
// CHECK: affine.for %kt = 0 to 4 {
// CHECK-NEXT: affine.for %k = 0 to 4 {
// CHECK-NEXT: affine.load %row[%kt * 4 + %k]
// CHECK-NOT: scratchpad
