builtin.module {
  func.func @main(%arg0: tensor<64x32xi32> {cnm.axes = ["i", "k"]}, %arg1: tensor<32xi32> {cnm.axes = ["k"]}) -> tensor<64xi32> {
    %arg1_1 = bufferization.to_buffer %arg1 : tensor<32xi32> to memref<32xi32>
    %arg0_1 = bufferization.to_buffer %arg0 : tensor<64x32xi32> to memref<64x32xi32>
    %0 = arith.constant 0 : i32
    %result = memref.alloc() {cnm.axes = ["i"]} : memref<64xi32>
    linalg.fill ins(%0 : i32) outs(%result : memref<64xi32>)
    %arg0_2 = memref.expand_shape %arg0_1 [[0], [1, 2]] output_shape [64, 8, 4] : memref<64x32xi32> into memref<64x8x4xi32>
    %arg1_2 = memref.expand_shape %arg1_1 [[0, 1]] output_shape [8, 4] : memref<32xi32> into memref<8x4xi32>
    %partial = memref.alloc() : memref<8x64xi32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x64x8>
    %arg0_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4xi32 on 1x64x8, level 0>
    %arg1_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4xi32 on 1x64x8, level 1>
    %result_buffer = cnm.alloc() for %workgroup : !cnm.buffer<i32 on 1x64x8, level 0>
    cnm.scatter %arg0_2 into %arg0_buffer[(d0, d1, d2) -> ((d1 floordiv 8) * 8 + d2, d1 mod 8)] of %workgroup : memref<64x8x4xi32> into !cnm.buffer<4xi32 on 1x64x8, level 0>
    cnm.scatter %arg1_2 into %arg1_buffer[(d0, d1, d2) -> (d1 mod 8)] of %workgroup : memref<8x4xi32> into !cnm.buffer<4xi32 on 1x64x8, level 1>
    cnm.set_zero %result_buffer : !cnm.buffer<i32 on 1x64x8, level 0>
    cnm.launch %workgroup ins(%arg0_buffer, %arg1_buffer : !cnm.buffer<4xi32 on 1x64x8, level 0>, !cnm.buffer<4xi32 on 1x64x8, level 1>) outs(%result_buffer : !cnm.buffer<i32 on 1x64x8, level 0>) on !cnm.workgroup<1x64x8> {
    ^bb0(%arg0_3: memref<4xi32>, %arg1_3: memref<4xi32>, %result_1: memref<i32>):
      %result_tile = memref.alloca() : memref<2xi32, "scratchpad">
      %1 = memref.subview %result_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
      memref.copy %result_1, %1 : memref<i32> to memref<i32, strided<[]>, "scratchpad">
      %arg1_tile = memref.alloca() {cnm.shared} : memref<4xi32, "scratchpad">
      memref.copy %arg1_3, %arg1_tile : memref<4xi32> to memref<4xi32, "scratchpad">
      %arg0_tile = memref.alloca() : memref<4xi32, "scratchpad">
      memref.copy %arg0_3, %arg0_tile : memref<4xi32> to memref<4xi32, "scratchpad">
      affine.for %k = 0 to 4 {
        %2 = memref.load %arg0_tile[%k] : memref<4xi32, "scratchpad">
        %3 = memref.load %arg1_tile[%k] : memref<4xi32, "scratchpad">
        %4 = affine.load %result_tile[0] : memref<2xi32, "scratchpad">
        %5 = arith.muli %2, %3 : i32
        %6 = arith.addi %4, %5 : i32
        affine.store %6, %result_tile[0] : memref<2xi32, "scratchpad">
      }
      %7 = memref.subview %result_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
      memref.copy %7, %result_1 : memref<i32, strided<[]>, "scratchpad"> to memref<i32>
    }
    cnm.gather %result_buffer[(d0, d1, d2) -> (d1 mod 8, (d1 floordiv 8) * 8 + d2)] of %workgroup into %partial : !cnm.buffer<i32 on 1x64x8, level 0> into memref<8x64xi32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x64x8>
    affine.for %n = 0 to 8 {
      affine.for %n_1 = 0 to 64 {
        %8 = memref.load %result[%n_1] : memref<64xi32>
        %9 = memref.load %partial[%n, %n_1] : memref<8x64xi32>
        %10 = arith.addi %8, %9 : i32
        memref.store %10, %result[%n_1] : memref<64xi32>
      }
    }
    %11 = bufferization.to_tensor %result restrict : memref<64xi32> to tensor<64xi32>
    func.return %11 : tensor<64xi32>
  }
}
