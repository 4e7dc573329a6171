func.func @f(%a: memref<8x16xi32> {cnm.axes = ["i", "k"], cnm.range = array<i64: 0, 200>}, %x: memref<16xi32>, %y: memref<8xi32>) {
  linalg.matvec ins(%a, %x : memref<8x16xi32>, memref<16xi32>) outs(%y : memref<8xi32>)
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.narrow %c operand 0 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: memref.alloc() {{.*}} memref<8x16xi8>
// CHECK: arith.trunci {{.*}} : i32 to i8
// CHECK: cnm.compute
// CHECK-NEXT: ins({{.*}} : memref<8x16xi8>,
// CHECK: arith.extui {{.*}} : i8 to i32
