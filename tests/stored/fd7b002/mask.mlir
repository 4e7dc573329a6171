func.func @masked_sum(%mask: tensor<16x8xi1>, %x: tensor<8xi8>) -> tensor<16xi32> {
  %zero = arith.constant dense<0> : tensor<16xi32>
  %y = linalg.matvec ins(%mask, %x : tensor<16x8xi1>, tensor<8xi8>) outs(%zero : tensor<16xi32>) -> tensor<16xi32>
  return %y : tensor<16xi32>
}
