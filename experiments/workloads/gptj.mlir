// The layers of GPT-J that generate one token. Their configs bind the sizes.

// A fully connected layer: i8 weights and activations, summed in i32.
func.func @fully_connected(%w: tensor<?x?xi8>, %x: tensor<?xi8>, %bias: tensor<?xi32>)
    -> tensor<?xi32> {
  %y = linalg.matvec ins(%w, %x : tensor<?x?xi8>, tensor<?xi8>)
    outs(%bias : tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// Attention of 16 heads of 256 features, over the keys and values of the earlier tokens.
func.func @attention(%q: tensor<16x256xf32>, %k: tensor<16x?x256xf32>, %v: tensor<16x?x256xf32>)
    -> tensor<16x256xf32> {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.0625 : f32
  %tokens = tensor.dim %k, %c1 : tensor<16x?x256xf32>
  %rows = tensor.empty(%tokens) : tensor<16x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%rows : tensor<16x?xf32>) -> tensor<16x?xf32>
  %scores = linalg.batch_matvec ins(%k, %q : tensor<16x?x256xf32>, tensor<16x256xf32>)
    outs(%zeros : tensor<16x?xf32>) -> tensor<16x?xf32>
  %scaled = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>}
    ins(%scores, %scale : tensor<16x?xf32>, f32) outs(%rows : tensor<16x?xf32>) -> tensor<16x?xf32>
  %weights = linalg.softmax dimension(1) ins(%scaled : tensor<16x?xf32>)
    outs(%rows : tensor<16x?xf32>) -> tensor<16x?xf32>
  %start = arith.constant dense<0.0> : tensor<16x256xf32>
  %mixed = linalg.batch_vecmat ins(%weights, %v : tensor<16x?xf32>, tensor<16x?x256xf32>)
    outs(%start : tensor<16x256xf32>) -> tensor<16x256xf32>
  return %mixed : tensor<16x256xf32>
}
