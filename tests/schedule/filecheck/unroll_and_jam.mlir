func.func @f(%a: memref<8x16xi32> {cnm.axes = ["i", "k"]}, %x: memref<16xi32>, %y: memref<8xi32>) {
  linalg.matvec ins(%a, %x : memref<8x16xi32>, memref<16xi32>) outs(%y : memref<8xi32>)
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.peel_right %c dim "i" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.unroll %c loop "i" by factor 4 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: affine.parallel (%i) = (0) to (8) {
// CHECK-NEXT: affine.for %k = 0 to 16 {
// CHECK: } {cnm.class = "k"}
// CHECK-NEXT: } {cnm.class = "i", cnm.unroll = 4
