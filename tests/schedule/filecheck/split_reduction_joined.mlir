func.func @f(%a: tensor<8x40xbf16> {cnm.axes = ["i", "k"]}, %x: tensor<40xbf16>, %c: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = linalg.matvec ins(%a, %x : tensor<8x40xbf16>, tensor<40xbf16>) outs(%c : tensor<8xbf16>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op1 loop "k" by factor 4 joined : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %partial = memref.alloc() {cnm.half = bf16, cnm.joined} : memref<4x8xf32>
// CHECK: on hierarchy<8x4>
// CHECK: affine.load %partial[%{{.*}} + 2, %{{.*}}]
// CHECK: {cnm.rounding}
// CHECK: affine.load %partial[1, %{{.*}}]
// CHECK: {cnm.rounding}
// CHECK: affine.load %partial[0, %{{.*}}]
