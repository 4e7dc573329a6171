// Three kernels of PrIM, in cinm. Their configs bind the sizes.

func.func @add(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %c = cinm.compute -> tensor<?xi32> {
    %c = cinm.op.add %a, %b : tensor<?xi32>
    cinm.yield %c : tensor<?xi32>
  }
  return %c : tensor<?xi32>
}

func.func @sum(%a: tensor<?xi32>) -> i32 {
  %total = cinm.compute -> i32 {
    %total = cinm.op.reduce add (%a) : tensor<?xi32> -> i32
    cinm.yield %total : i32
  }
  return %total : i32
}

func.func @gemv(%a: tensor<?x?xi32>, %x: tensor<?xi32>) -> tensor<?xi32> {
  %y = cinm.compute attributes {workgroupShape = array<i64: 1, 64, 16>} -> tensor<?xi32> {
    %y = cinm.op.gemv %a, %x : (tensor<?x?xi32>, tensor<?xi32>) -> tensor<?xi32>
    cinm.yield %y : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}
