func.func @f(%a: memref<8x16xi32> {cnm.axes = ["i", "k"]}, %x: memref<16xi32>, %y: memref<8xi32>) {
  linalg.matvec ins(%a, %x : memref<8x16xi32>, memref<16xi32>) outs(%y : memref<8xi32>)
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.multiply_bytewise %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: arith.muli {{.*}} {cnm.bytewise} : i32
