// A strided, dilated convolution, a pool, an argmax and quantized products, on tensors.
func.func @main(%x: tensor<1x2x9x9xf32>, %w: tensor<3x2x2x2xf32>, %q: tensor<3x3xi8>) -> (tensor<3xi32>, tensor<3x4xf32>, tensor<3x3xi32>, tensor<1x3x2x2xi32>) {
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %e = bufferization.alloc_tensor() : tensor<1x3x4x4xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  %c = linalg.conv_2d_nchw_fchw {dilations = dense<2> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
    ins(%x, %w : tensor<1x2x9x9xf32>, tensor<3x2x2x2xf32>) outs(%z : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %e2 = tensor.empty() : tensor<1x3x2x2xf32>
  %l = linalg.fill ins(%lowest : f32) outs(%e2 : tensor<1x3x2x2xf32>) -> tensor<1x3x2x2xf32>
  %p = linalg.pooling_nchw_max {strides = dense<[2, 2]> : vector<2xi64>}
    ins(%c, %window : tensor<1x3x4x4xf32>, tensor<2x2xf32>) outs(%l : tensor<1x3x2x2xf32>) -> tensor<1x3x2x2xf32>
  %three = arith.constant 3 : index
  %four = arith.constant 4 : index
  %shape = tensor.from_elements %three, %four : tensor<2xindex>
  %rows = tensor.reshape %p(%shape) : (tensor<1x3x2x2xf32>, tensor<2xindex>) -> tensor<3x4xf32>
  %top = arith.constant dense<-1.0e9> : tensor<3xf32>
  %at = arith.constant dense<0> : tensor<3xi32>
  %r:2 = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [
      affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>]}
      ins(%rows : tensor<3x4xf32>) outs(%top, %at : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%v: f32, %most: f32, %where: i32):
    %more = arith.cmpf ogt, %v, %most : f32
    %j = linalg.index 1 : index
    %place = scf.if %more -> i32 {
      %n = arith.index_cast %j : index to i32
      scf.yield %n : i32
    } else {
      scf.yield %where : i32
    }
    %new = arith.maximumf %v, %most : f32
    linalg.yield %new, %place : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)
  %e3 = tensor.empty() : tensor<3x4xf32>
  %m = linalg.map ins(%rows : tensor<3x4xf32>) outs(%e3 : tensor<3x4xf32>) (%v: f32) {
    %s = arith.mulf %v, %v : f32
    %t = math.tanh %s : f32
    linalg.yield %t : f32
  }
  %za = arith.constant 3 : i32
  %zb = arith.constant -5 : i32
  %acc = arith.constant dense<1> : tensor<3x3xi32>
  %qq = linalg.quantized_matmul ins(%q, %q, %za, %zb : tensor<3x3xi8>, tensor<3x3xi8>, i32, i32) outs(%acc : tensor<3x3xi32>) -> tensor<3x3xi32>
  %image = tensor.expand_shape %q [[0, 1], [2, 3]] output_shape [1, 3, 3, 1] : tensor<3x3xi8> into tensor<1x3x3x1xi8>
  %filter = arith.constant dense<[[[[1, -2]], [[3, 4]]]]> : tensor<1x2x1x2xi8>
  %start = arith.constant dense<0> : tensor<1x3x2x2xi32>
  %qc = linalg.conv_2d_nhwc_hwcf_q ins(%image, %filter, %za, %zb : tensor<1x3x3x1xi8>, tensor<1x2x1x2xi8>, i32, i32)
    outs(%start : tensor<1x3x2x2xi32>) -> tensor<1x3x2x2xi32>
  return %r#1, %m, %qq, %qc : tensor<3xi32>, tensor<3x4xf32>, tensor<3x3xi32>, tensor<1x3x2x2xi32>
}
