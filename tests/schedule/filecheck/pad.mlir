func.func @gemv(%a: memref<7x13xi32>, %x: memref<13xi32>, %y: memref<7xi32>) {
  cnm.compute
    ins(%a[(i) -> (i)] : memref<7x13xi32>, %x[(i) -> ()] : memref<13xi32>)
    outs(%y[(i) -> (i)] : memref<7xi32>)
    on hierarchy<7>
    do (%row: memref<13xi32>, %vec: memref<13xi32>, %out: memref<i32>) {
      affine.for %k = 0 to 13 {
        %p = memref.load %row[%k] : memref<13xi32>
        %q = memref.load %vec[%k] : memref<13xi32>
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
  transform.cnm.pad %c to [8, 16] : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: memref.alloc() {cnm.unpadded = array<i64: 7, 13>, cnm.zeroed = array<i64: 1>} : memref<8x16xi32>
// CHECK: arith.constant 0 : i32
// CHECK: on hierarchy<8>
// CHECK: affine.for %k = 0 to 16 {
// CHECK-NOT: arith.select
// CHECK: memref.store %{{.*}}, %y[
