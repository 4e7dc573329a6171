builtin.module {
  func.func @main(%arg0: tensor<64x32xi32> {cnm.axes = ["i", "k"]}, %arg1: tensor<32xi32> {cnm.axes = ["k"]}) -> tensor<64xi32> {
    %arg1_1 = bufferization.to_buffer %arg1 : tensor<32xi32> to memref<32xi32>
    %arg0_1 = bufferization.to_buffer %arg0 : tensor<64x32xi32> to memref<64x32xi32>
    %0 = arith.constant 0 : i32
    %result = memref.alloc() {cnm.axes = ["i"]} : memref<64xi32>
    linalg.fill ins(%0 : i32) outs(%result : memref<64xi32>)
    %arg0_2 = memref.expand_shape %arg0_1 [[0, 1], [2]] output_shape [16, 4, 32] : memref<64x32xi32> into memref<16x4x32xi32>
    %result_1 = memref.expand_shape %result [[0, 1]] output_shape [16, 4] : memref<64xi32> into memref<16x4xi32>
    cnm.compute
      ins(%arg0_2[(d0, d1, d2) -> (d1 * 4 + d2)] : memref<16x4x32xi32>,
          %arg1_1[(d0, d1, d2) -> ()] : memref<32xi32>)
      outs(%result_1[(d0, d1, d2) -> (d1 * 4 + d2)] : memref<16x4xi32>)
      on hierarchy<1x4x4>
      do (%arg0_3: memref<4x32xi32>, %arg1_2: memref<32xi32>, %result_2: memref<4xi32>) {
        %result_tile = memref.alloca() : memref<4xi32, "scratchpad">
        memref.copy %result_2, %result_tile : memref<4xi32> to memref<4xi32, "scratchpad">
        %arg1_tile = memref.alloca() : memref<32xi32, "scratchpad">
        memref.copy %arg1_2, %arg1_tile : memref<32xi32> to memref<32xi32, "scratchpad">
        %arg0_tile = memref.alloca() : memref<4x32xi32, "scratchpad">
        memref.copy %arg0_3, %arg0_tile : memref<4x32xi32> to memref<4x32xi32, "scratchpad">
        affine.parallel (%i) = (0) to (4) {
          affine.for %k = 0 to 32 {
            %1 = memref.load %arg0_tile[%i, %k] : memref<4x32xi32, "scratchpad">
            %2 = memref.load %arg1_tile[%k] : memref<32xi32, "scratchpad">
            %3 = memref.load %result_tile[%i] : memref<4xi32, "scratchpad">
            %4 = arith.muli %1, %2 : i32
            %5 = arith.addi %3, %4 : i32
            memref.store %5, %result_tile[%i] : memref<4xi32, "scratchpad">
          }
        }
        memref.copy %result_tile, %result_2 : memref<4xi32, "scratchpad"> to memref<4xi32>
      }
    %6 = bufferization.to_tensor %result restrict : memref<64xi32> to tensor<64xi32>
    func.return %6 : tensor<64xi32>
  }
}
