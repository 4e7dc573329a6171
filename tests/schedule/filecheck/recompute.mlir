func.func @f(%x: tensor<4x8xf32> {cnm.axes = ["i", "j"]}) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4x8xf32>
  %squares = linalg.mul ins(%x, %x : tensor<4x8xf32>, tensor<4x8xf32>) outs(%empty : tensor<4x8xf32>) -> tensor<4x8xf32>
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %y = linalg.reduce ins(%squares : tensor<4x8xf32>) outs(%zeros : tensor<4xf32>) dimensions = [1]
    (%in: f32, %sum: f32) {
      %next = arith.addf %sum, %in : f32
      linalg.yield %next : f32
    }
  return %y : tensor<4xf32>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %sum = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.recompute %sum producer "op0" : (!transform.op<"cnm.compute">) -> ()
}

// CHECK-NOT: memref.alloc() {{.*}} memref<4x8xf32>
// CHECK: on hierarchy<4>
// CHECK-NEXT: do (
// CHECK-NEXT: affine.for %k = 0 to 8 {
// CHECK: arith.mulf
// CHECK: arith.addf
// CHECK: name = "op1"
// CHECK-NOT: cnm.compute
