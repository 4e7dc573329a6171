func.func @f(%t: memref<10xi32>, %at: memref<3xi32>, %y: memref<3xi32>) {
  cnm.compute
    ins(%t[(i) -> ()] : memref<10xi32>, %at[(i) -> (i)] : memref<3xi32>)
    outs(%y[(i) -> (i)] : memref<3xi32>)
    on hierarchy<3>
    do (%table: memref<10xi32>, %key: memref<i32>, %found: memref<i32>) {
      %k = memref.load %key[] : memref<i32>
      %n = arith.index_cast %k : i32 to index
      %v = memref.load %table[%n] : memref<10xi32>
      memref.store %v, %found[] : memref<i32>
    }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.split_table %c operand 0 parts 3 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: linalg.fill
// CHECK: do (%{{.*}}: memref<3x4xi32>
// CHECK-NEXT: affine.for %p = 0 to 3
// CHECK: scf.if
// CHECK: memref.load %{{.*}}[%p, %{{.*}}] : memref<3x4xi32>
// CHECK: arith.ori
// CHECK: {cnm.class = "part"}
