// The 3x3 convolution of stride 2 that opens the third stage of ResNet-18.

func.func @convolution(%image: tensor<1x28x28x128xf32>, %filter: tensor<3x3x128x256xf32>)
    -> tensor<1x14x14x256xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %h: index, %w: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<1x28x28x128xf32> to tensor<1x30x30x128xf32>
  %start = arith.constant dense<0.0> : tensor<1x14x14x256xf32>
  %features = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
    ins(%padded, %filter : tensor<1x30x30x128xf32>, tensor<3x3x128x256xf32>)
    outs(%start : tensor<1x14x14x256xf32>) -> tensor<1x14x14x256xf32>
  return %features : tensor<1x14x14x256xf32>
}
