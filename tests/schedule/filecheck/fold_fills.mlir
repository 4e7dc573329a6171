func.func @f(%x: tensor<8xi32>) -> tensor<8xi32> {
  %three = arith.constant 3 : i32
  %empty = tensor.empty() : tensor<8xi32>
  %threes = linalg.fill ins(%three : i32) outs(%empty : tensor<8xi32>) -> tensor<8xi32>
  %other = tensor.empty() : tensor<8xi32>
  %y = linalg.mul ins(%x, %threes : tensor<8xi32>, tensor<8xi32>) outs(%other : tensor<8xi32>) -> tensor<8xi32>
  return %y : tensor<8xi32>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.fold_fills %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK-NOT: linalg.fill
// CHECK: on hierarchy<8>
// CHECK: arith.constant 3 : i32
// CHECK: arith.muli
