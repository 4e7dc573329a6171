builtin.module {
  func.func @main(%arg0: tensor<64x32xi32> {cnm.axes = ["i", "k"]}, %arg1: tensor<32xi32> {cnm.axes = ["k"]}) -> tensor<64xi32> {
    %arg1_1 = bufferization.to_buffer %arg1 : tensor<32xi32> to memref<32xi32>
    %arg0_1 = bufferization.to_buffer %arg0 : tensor<64x32xi32> to memref<64x32xi32>
    %result = memref.alloc() {cnm.axes = ["i"]} : memref<64xi32>
    %arg0_2 = memref.expand_shape %arg0_1 [[0, 1], [2]] output_shape [16, 4, 32] : memref<64x32xi32> into memref<16x4x32xi32>
    %result_1 = memref.expand_shape %result [[0, 1]] output_shape [16, 4] : memref<64xi32> into memref<16x4xi32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x4x4>
    %arg0_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4x32xi32 on 1x4x4, level 0>
    %arg1_buffer = cnm.alloc() for %workgroup : !cnm.buffer<32xi32 on 1x4x4, level 0>
    %result_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4xi32 on 1x4x4, level 0>
    cnm.scatter %arg0_2 into %arg0_buffer[(d0, d1, d2) -> (d1 * 4 + d2)] of %workgroup : memref<16x4x32xi32> into !cnm.buffer<4x32xi32 on 1x4x4, level 0>
    cnm.scatter %arg1_1 into %arg1_buffer[(d0, d1, d2) -> ()] of %workgroup : memref<32xi32> into !cnm.buffer<32xi32 on 1x4x4, level 0>
    cnm.set_zero %result_buffer : !cnm.buffer<4xi32 on 1x4x4, level 0>
    cnm.launch %workgroup ins(%arg0_buffer, %arg1_buffer : !cnm.buffer<4x32xi32 on 1x4x4, level 0>, !cnm.buffer<32xi32 on 1x4x4, level 0>) outs(%result_buffer : !cnm.buffer<4xi32 on 1x4x4, level 0>) on !cnm.workgroup<1x4x4> {
    ^bb0(%arg0_3: memref<4x32xi32>, %arg1_2: memref<32xi32>, %result_2: memref<4xi32>):
      %result_tile = memref.alloca() : memref<4xi32, "scratchpad">
      memref.copy %result_2, %result_tile : memref<4xi32> to memref<4xi32, "scratchpad">
      %arg1_tile = memref.alloca() : memref<32xi32, "scratchpad">
      memref.copy %arg1_2, %arg1_tile : memref<32xi32> to memref<32xi32, "scratchpad">
      %arg0_tile = memref.alloca() : memref<4x32xi32, "scratchpad">
      memref.copy %arg0_3, %arg0_tile : memref<4x32xi32> to memref<4x32xi32, "scratchpad">
      affine.parallel (%i) = (0) to (4) {
        affine.for %k = 0 to 32 {
          %0 = memref.load %arg0_tile[%i, %k] : memref<4x32xi32, "scratchpad">
          %1 = memref.load %arg1_tile[%k] : memref<32xi32, "scratchpad">
          %2 = memref.load %result_tile[%i] : memref<4xi32, "scratchpad">
          %3 = arith.muli %0, %1 : i32
          %4 = arith.addi %2, %3 : i32
          memref.store %4, %result_tile[%i] : memref<4xi32, "scratchpad">
        }
      }
      memref.copy %result_tile, %result_2 : memref<4xi32, "scratchpad"> to memref<4xi32>
    }
    cnm.gather %result_buffer[(d0, d1, d2) -> (d1 * 4 + d2)] of %workgroup into %result_1 : !cnm.buffer<4xi32 on 1x4x4, level 0> into memref<16x4xi32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x4x4>
    %5 = bufferization.to_tensor %result restrict : memref<64xi32> to tensor<64xi32>
    func.return %5 : tensor<64xi32>
  }
}
