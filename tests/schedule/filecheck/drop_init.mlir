func.func @f(%x: memref<8xi32>, %y: memref<8xi32>) {
  memref.copy %x, %y : memref<8xi32> to memref<8xi32>
  linalg.mul ins(%x, %x : memref<8xi32>, memref<8xi32>) outs(%y : memref<8xi32>)
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.drop_init %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK-NOT: memref.copy
// CHECK: on hierarchy<8>
