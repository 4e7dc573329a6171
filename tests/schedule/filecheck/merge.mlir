func.func @f(%q: tensor<8x4xi32>, %k: tensor<2x4xi32>, %x: tensor<4xi32>, %a: tensor<8xi32>, %b: tensor<2xi32>) -> (tensor<8xi32>, tensor<2xi32>) {
  %y = linalg.matvec ins(%q, %x : tensor<8x4xi32>, tensor<4xi32>) outs(%a : tensor<8xi32>) -> tensor<8xi32>
  %z = linalg.matvec ins(%k, %x : tensor<2x4xi32>, tensor<4xi32>) outs(%b : tensor<2xi32>) -> tensor<2xi32>
  return %y, %z : tensor<8xi32>, tensor<2xi32>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %last = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.merge %last siblings ["op0"] along 0 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: memref.alloc() : memref<10x4xi32>
// CHECK: cnm.compute
// CHECK: -> ()] : memref<4xi32>
// CHECK: on hierarchy<10>
// CHECK-NOT: cnm.compute
