func.func @f(%a: tensor<8x40xbf16> {cnm.axes = ["i", "k"]}, %x: tensor<40xbf16>, %c: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = linalg.matvec ins(%a, %x : tensor<8x40xbf16>, tensor<40xbf16>) outs(%c : tensor<8xbf16>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.pack_rows %op1 operand 0 size 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.accumulate %op1 size 2 stationary "buffer" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.round_sums %op1 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: arith.truncf %{{.*}} {cnm.rounding} : f32 to bf16
// CHECK: affine.for %{{.*}} = 0 to 2 {
// CHECK-NEXT: affine.for %{{.*}} = 0 to 16 {
// CHECK: } {cnm.class = "k"}
// CHECK: {cnm.rounding}
// CHECK: } {cnm.class = "k.chunk"}
// CHECK-NEXT: affine.for %{{.*}} = 0 to 8 {
// CHECK: } {cnm.class = "k.rest"}
// CHECK: {cnm.rounding}
