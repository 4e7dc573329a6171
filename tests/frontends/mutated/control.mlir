func.func @f(%x: tensor<4xi32>, %flag: i1) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %y = scf.for %i = %c0 to %c4 step %c2 iter_args(%t = %x) -> (tensor<4xi32>) {
    %part = tensor.extract_slice %t[%i] [2] [1] : tensor<4xi32> to tensor<2xi32>
    %new = scf.if %flag -> (tensor<2xi32>) {
      %square = arith.muli %part, %part : tensor<2xi32>
      scf.yield %square : tensor<2xi32>
    } else {
      scf.yield %part : tensor<2xi32>
    }
    %u = tensor.insert_slice %new into %t[%i] [2] [1] : tensor<2xi32> into tensor<4xi32>
    scf.yield %u : tensor<4xi32>
  }
  return %y : tensor<4xi32>
}
