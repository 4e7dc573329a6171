func.func @f(%x: tensor<8xi64> {cnm.range = array<i64: -1000000, 1000000>}, %y: tensor<8xi64> {cnm.range = array<i64: 0, 200>}) -> tensor<8xi64> {
  %empty = tensor.empty() : tensor<8xi64>
  %z = linalg.mul ins(%x, %y : tensor<8xi64>, tensor<8xi64>) outs(%empty : tensor<8xi64>) -> tensor<8xi64>
  return %z : tensor<8xi64>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.narrow_products %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: arith.trunci {{.*}} : i64 to i32
// CHECK-NEXT: arith.trunci {{.*}} : i64 to i8
// CHECK-NEXT: arith.extui {{.*}} : i8 to i32
// CHECK-NEXT: arith.muli {{.*}} : i32
// CHECK-NEXT: arith.extsi {{.*}} : i32 to i64
