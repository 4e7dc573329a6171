builtin.module {
  func.func @main(%arg0: tensor<64x32xi32> {cnm.axes = ["i", "k"]}, %arg1: tensor<32xi32> {cnm.axes = ["k"]}) -> tensor<64xi32> {
    %arg1_1 = bufferization.to_buffer %arg1 : tensor<32xi32> to memref<32xi32>
    %arg0_1 = bufferization.to_buffer %arg0 : tensor<64x32xi32> to memref<64x32xi32>
    %0 = arith.constant 0 : i32
    %result = memref.alloc() {cnm.axes = ["i"]} : memref<64xi32>
    linalg.fill ins(%0 : i32) outs(%result : memref<64xi32>)
    %arg0_2 = memref.expand_shape %arg0_1 [[0], [1, 2]] output_shape [64, 2, 16] : memref<64x32xi32> into memref<64x2x16xi32>
    %arg1_2 = memref.expand_shape %arg1_1 [[0, 1]] output_shape [2, 16] : memref<32xi32> into memref<2x16xi32>
    %partial = memref.alloc() : memref<2x64xi32>
    %1 = arith.constant 0 : i32
    linalg.fill ins(%1 : i32) outs(%partial : memref<2x64xi32>)
    cnm.compute
      ins(%arg0_2[(d0, d1, d2) -> ((d1 floordiv 2) * 16 + d2, d1 mod 2)] : memref<64x2x16xi32>,
          %arg1_2[(d0, d1, d2) -> (d1 mod 2)] : memref<2x16xi32>)
      outs(%partial[(d0, d1, d2) -> (d1 mod 2, (d1 floordiv 2) * 16 + d2)] : memref<2x64xi32>)
      on hierarchy<1x8x16>
      do (%arg0_3: memref<16xi32>, %arg1_3: memref<16xi32>, %result_1: memref<i32>) {
        %result_tile = memref.alloca() : memref<2xi32, "scratchpad">
        %2 = memref.subview %result_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
        memref.copy %result_1, %2 : memref<i32> to memref<i32, strided<[]>, "scratchpad">
        %arg1_tile = memref.alloca() {cnm.shared} : memref<16xi32, "scratchpad">
        memref.copy %arg1_3, %arg1_tile : memref<16xi32> to memref<16xi32, "scratchpad">
        %arg0_tile = memref.alloca() : memref<16xi32, "scratchpad">
        memref.copy %arg0_3, %arg0_tile : memref<16xi32> to memref<16xi32, "scratchpad">
        affine.for %k = 0 to 16 {
          %3 = memref.load %arg0_tile[%k] : memref<16xi32, "scratchpad">
          %4 = memref.load %arg1_tile[%k] : memref<16xi32, "scratchpad">
          %5 = affine.load %result_tile[0] : memref<2xi32, "scratchpad">
          %6 = arith.muli %3, %4 : i32
          %7 = arith.addi %5, %6 : i32
          affine.store %7, %result_tile[0] : memref<2xi32, "scratchpad">
        }
        %8 = memref.subview %result_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
        memref.copy %8, %result_1 : memref<i32, strided<[]>, "scratchpad"> to memref<i32>
      } {levels = array<i64: 0, 1, 0>}
    affine.for %n = 0 to 2 {
      affine.for %n_1 = 0 to 64 {
        %9 = memref.load %result[%n_1] : memref<64xi32>
        %10 = memref.load %partial[%n, %n_1] : memref<2x64xi32>
        %11 = arith.addi %9, %10 : i32
        memref.store %11, %result[%n_1] : memref<64xi32>
      }
    }
    %12 = bufferization.to_tensor %result restrict : memref<64xi32> to tensor<64xi32>
    func.return %12 : tensor<64xi32>
  }
}
