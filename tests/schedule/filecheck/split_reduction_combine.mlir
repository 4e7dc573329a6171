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
  transform.cnm.split_reduction %c loop 0 by factor 4 combine 2 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: on hierarchy<8x2x2>
// CHECK: on hierarchy<8x2>
// CHECK: do (%partials: memref<2xi32>, %total: memref<i32>)
// CHECK: name = "op0_combine"
