builtin.module {
  func.func @main(%x0: tensor<8x16xf32> {cnm.axes = ["c0", "c1"]}, %w0: tensor<16x16xf32> {cnm.constant = "w0", cnm.digest = "659ad041e50eb8d2", cnm.axes = ["c1", "c2"], cnm.resident}, %w1: tensor<16x16xf32> {cnm.constant = "w1", cnm.digest = "75cbc38774b657be", cnm.axes = ["c2", "c3"], cnm.resident}, %w2: tensor<16x16xf32> {cnm.constant = "w2", cnm.digest = "c7c92b5c48089160", cnm.axes = ["c3", "c4"], cnm.resident}, %w3: tensor<16x4xf32> {cnm.constant = "w3", cnm.digest = "03c731d0921cb32a", cnm.axes = ["c4", "c5"], cnm.resident}) -> tensor<8x4xf32> {
    %w3_1 = bufferization.to_buffer %w3 : tensor<16x4xf32> to memref<16x4xf32>
    %w2_1 = bufferization.to_buffer %w2 : tensor<16x16xf32> to memref<16x16xf32>
    %w1_1 = bufferization.to_buffer %w1 : tensor<16x16xf32> to memref<16x16xf32>
    %w0_1 = bufferization.to_buffer %w0 : tensor<16x16xf32> to memref<16x16xf32>
    %x0_1 = bufferization.to_buffer %x0 : tensor<8x16xf32> to memref<8x16xf32>
    %0 = arith.constant 0.000000e+00 : f32
    %x1 = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<8x16xf32>
    linalg.fill ins(%0 : f32) outs(%x1 : memref<8x16xf32>)
    %w0_2 = memref.transpose %w0_1 (d0, d1) -> (d1, d0) : memref<16x16xf32> to memref<16x16xf32, strided<[1, 16]>>
    cnm.compute
      ins(%x0_1[(d0, d1) -> (d0)] : memref<8x16xf32>,
          %w0_2[(d0, d1) -> (d1)] : memref<16x16xf32, strided<[1, 16]>>)
      outs(%x1[(d0, d1) -> (d0, d1)] : memref<8x16xf32>)
      on hierarchy<8x16>
      do (%x0_2: memref<16xf32>, %w0_3: memref<16xf32>, %x1_1: memref<f32>) {
        affine.for %k = 0 to 16 {
          %1 = memref.load %x0_2[%k] : memref<16xf32>
          %2 = memref.load %w0_3[%k] : memref<16xf32>
          %3 = memref.load %x1_1[] : memref<f32>
          %4 = arith.mulf %1, %2 : f32
          %5 = arith.addf %3, %4 : f32
          memref.store %5, %x1_1[] : memref<f32>
        }
      }
    %6 = arith.constant 0.000000e+00 : f32
    %x2 = memref.alloc() {cnm.axes = ["c0", "c3"]} : memref<8x16xf32>
    linalg.fill ins(%6 : f32) outs(%x2 : memref<8x16xf32>)
    %w1_2 = memref.transpose %w1_1 (d0, d1) -> (d1, d0) : memref<16x16xf32> to memref<16x16xf32, strided<[1, 16]>>
    cnm.compute
      ins(%x1[(d0, d1) -> (d0)] : memref<8x16xf32>,
          %w1_2[(d0, d1) -> (d1)] : memref<16x16xf32, strided<[1, 16]>>)
      outs(%x2[(d0, d1) -> (d0, d1)] : memref<8x16xf32>)
      on hierarchy<8x16>
      do (%x1_2: memref<16xf32>, %w1_3: memref<16xf32>, %x2_1: memref<f32>) {
        affine.for %k_1 = 0 to 16 {
          %7 = memref.load %x1_2[%k_1] : memref<16xf32>
          %8 = memref.load %w1_3[%k_1] : memref<16xf32>
          %9 = memref.load %x2_1[] : memref<f32>
          %10 = arith.mulf %7, %8 : f32
          %11 = arith.addf %9, %10 : f32
          memref.store %11, %x2_1[] : memref<f32>
        }
      }
    %12 = arith.constant 0.000000e+00 : f32
    %x3 = memref.alloc() {cnm.axes = ["c0", "c4"]} : memref<8x16xf32>
    linalg.fill ins(%12 : f32) outs(%x3 : memref<8x16xf32>)
    %w2_2 = memref.transpose %w2_1 (d0, d1) -> (d1, d0) : memref<16x16xf32> to memref<16x16xf32, strided<[1, 16]>>
    cnm.compute
      ins(%x2[(d0, d1) -> (d0)] : memref<8x16xf32>,
          %w2_2[(d0, d1) -> (d1)] : memref<16x16xf32, strided<[1, 16]>>)
      outs(%x3[(d0, d1) -> (d0, d1)] : memref<8x16xf32>)
      on hierarchy<8x16>
      do (%x2_2: memref<16xf32>, %w2_3: memref<16xf32>, %x3_1: memref<f32>) {
        affine.for %k_2 = 0 to 16 {
          %13 = memref.load %x2_2[%k_2] : memref<16xf32>
          %14 = memref.load %w2_3[%k_2] : memref<16xf32>
          %15 = memref.load %x3_1[] : memref<f32>
          %16 = arith.mulf %13, %14 : f32
          %17 = arith.addf %15, %16 : f32
          memref.store %17, %x3_1[] : memref<f32>
        }
      }
    %18 = arith.constant 0.000000e+00 : f32
    %y = memref.alloc() {cnm.axes = ["c0", "c5"]} : memref<8x4xf32>
    linalg.fill ins(%18 : f32) outs(%y : memref<8x4xf32>)
    %w3_2 = memref.transpose %w3_1 (d0, d1) -> (d1, d0) : memref<16x4xf32> to memref<4x16xf32, strided<[1, 4]>>
    cnm.compute
      ins(%x3[(d0, d1) -> (d0)] : memref<8x16xf32>,
          %w3_2[(d0, d1) -> (d1)] : memref<4x16xf32, strided<[1, 4]>>)
      outs(%y[(d0, d1) -> (d0, d1)] : memref<8x4xf32>)
      on hierarchy<8x4>
      do (%x3_2: memref<16xf32>, %w3_3: memref<16xf32>, %y_1: memref<f32>) {
        affine.for %k_3 = 0 to 16 {
          %19 = memref.load %x3_2[%k_3] : memref<16xf32>
          %20 = memref.load %w3_3[%k_3] : memref<16xf32>
          %21 = memref.load %y_1[] : memref<f32>
          %22 = arith.mulf %19, %20 : f32
          %23 = arith.addf %21, %22 : f32
          memref.store %23, %y_1[] : memref<f32>
        }
      }
    %24 = bufferization.to_tensor %y restrict : memref<8x4xf32> to tensor<8x4xf32>
    func.return %24 : tensor<8x4xf32>
  }
}
