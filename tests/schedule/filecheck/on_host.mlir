// LOWER
func.func @f(%a: memref<8x16xi32> {cnm.axes = ["i", "k"]}, %x: memref<16xi32>, %y: memref<8xi32>) {
  linalg.matvec ins(%a, %x : memref<8x16xi32>, memref<16xi32>) outs(%y : memref<8xi32>)
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.on_host %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK-NOT: cnm.workgroup
// CHECK:     affine.parallel (%[[I:.*]]) = (0) to (8)
// CHECK:       affine.for %[[K:.*]] = 0 to 16
// CHECK:         memref.load %a[%[[I]], %[[K]]]
// CHECK:         memref.store {{.*}}, %y[%[[I]]]
// CHECK:     cnm.host = "op0"
// CHECK-NOT: cnm.launch
