func.func @f(%x: tensor<4x8x2xi32> {cnm.axes = ["i", "j", "k"]}) -> tensor<4x8x2xi32> {
  %empty = tensor.empty() : tensor<4x8x2xi32>
  %y = linalg.abs ins(%x : tensor<4x8x2xi32>) outs(%empty : tensor<4x8x2xi32>) -> tensor<4x8x2xi32>
  return %y : tensor<4x8x2xi32>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.expand_dim %c dim "j" by factor 2 as "j.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %c dim "j" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %c dims [[], ["i", "j.dpu"], ["k"]] : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: on hierarchy<1x8x2>
// CHECK: affine.parallel (%i) = (0) to (4)
// CHECK: } {cnm.class = "j"}
// CHECK-NEXT: cnm.classes = ["unit", "i*j.dpu", "k"]
