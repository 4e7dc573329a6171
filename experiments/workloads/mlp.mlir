// PrIM's multilayer perceptron: three matrix-vector products, each followed by a ReLU.

func.func private @layer(%w: tensor<?x?xi32>, %x: tensor<?xi32>) -> tensor<?xi32> {
  %y = cinm.compute -> tensor<?xi32> {
    %sums = cinm.op.gemv %w, %x : (tensor<?x?xi32>, tensor<?xi32>) -> tensor<?xi32>
    %zero = arith.constant 0 : i32
    %y = linalg.elemwise_binary {fun = #linalg.binary_fn<max_signed>}
      ins(%sums, %zero : tensor<?xi32>, i32) outs(%sums : tensor<?xi32>) -> tensor<?xi32>
    cinm.yield %y : tensor<?xi32>
  }
  return %y : tensor<?xi32>
}

func.func @mlp(%x: tensor<?xi32>, %w1: tensor<?x?xi32>, %w2: tensor<?x?xi32>, %w3: tensor<?x?xi32>)
    -> tensor<?xi32> {
  %h1 = func.call @layer(%w1, %x) : (tensor<?x?xi32>, tensor<?xi32>) -> tensor<?xi32>
  %h2 = func.call @layer(%w2, %h1) : (tensor<?x?xi32>, tensor<?xi32>) -> tensor<?xi32>
  %y = func.call @layer(%w3, %h2) : (tensor<?x?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}
