builtin.module {
  func.func @masked_sum(%mask: tensor<16x8xi1> {cnm.axes = ["c0", "c1"]}, %x: tensor<8xi8> {cnm.axes = ["c1"]}) -> tensor<16xi32> {
    %x_1 = bufferization.to_buffer %x : tensor<8xi8> to memref<8xi8>
    %mask_1 = bufferization.to_buffer %mask : tensor<16x8xi1> to memref<16x8xi1>
    %0 = arith.constant 0 : i32
    %y = memref.alloc() {cnm.axes = ["c0"], cnm.range = array<i64: -1024, 1016>} : memref<16xi32>
    linalg.fill ins(%0 : i32) outs(%y : memref<16xi32>)
    %mask_2 = memref.expand_shape %mask_1 [[0], [1, 2]] output_shape [16, 2, 4] : memref<16x8xi1> into memref<16x2x4xi1>
    %x_2 = memref.expand_shape %x_1 [[0, 1]] output_shape [2, 4] : memref<8xi8> into memref<2x4xi8>
    %partial = memref.alloc() : memref<2x16xi32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x32x1>
    %mask_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4xi1 on 1x32x1, level 0>
    %x_buffer = cnm.alloc() for %workgroup : !cnm.buffer<4xi8 on 1x32x1, level 0>
    %y_buffer = cnm.alloc() for %workgroup : !cnm.buffer<i32 on 1x32x1, level 0>
    cnm.scatter %mask_2 into %mask_buffer[(d0, d1, d2) -> (d1 floordiv 2, d1 mod 2)] of %workgroup : memref<16x2x4xi1> into !cnm.buffer<4xi1 on 1x32x1, level 0>
    cnm.scatter %x_2 into %x_buffer[(d0, d1, d2) -> (d1 mod 2)] of %workgroup : memref<2x4xi8> into !cnm.buffer<4xi8 on 1x32x1, level 0>
    cnm.set_zero %y_buffer : !cnm.buffer<i32 on 1x32x1, level 0>
    cnm.launch %workgroup ins(%mask_buffer, %x_buffer : !cnm.buffer<4xi1 on 1x32x1, level 0>, !cnm.buffer<4xi8 on 1x32x1, level 0>) outs(%y_buffer : !cnm.buffer<i32 on 1x32x1, level 0>) on !cnm.workgroup<1x32x1> {
    ^bb0(%mask_3: memref<4xi1>, %x_3: memref<4xi8>, %y_1: memref<i32>):
      %y_tile = memref.alloca() : memref<2xi32, "scratchpad">
      %1 = memref.subview %y_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
      memref.copy %y_1, %1 : memref<i32> to memref<i32, strided<[]>, "scratchpad">
      %x_tile = memref.alloca() : memref<8xi8, "scratchpad">
      %2 = memref.subview %x_tile[0] [4] [1] : memref<8xi8, "scratchpad"> to memref<4xi8, strided<[1]>, "scratchpad">
      memref.copy %x_3, %2 : memref<4xi8> to memref<4xi8, strided<[1]>, "scratchpad">
      %mask_tile = memref.alloca() : memref<8xi1, "scratchpad">
      %3 = memref.subview %mask_tile[0] [4] [1] : memref<8xi1, "scratchpad"> to memref<4xi1, strided<[1]>, "scratchpad">
      memref.copy %mask_3, %3 : memref<4xi1> to memref<4xi1, strided<[1]>, "scratchpad">
      affine.for %k = 0 to 4 {
        %4 = memref.load %mask_tile[%k] : memref<8xi1, "scratchpad">
        %5 = memref.load %x_tile[%k] : memref<8xi8, "scratchpad">
        %6 = affine.load %y_tile[0] : memref<2xi32, "scratchpad">
        %7 = arith.extui %4 : i1 to i32
        %8 = arith.extsi %5 : i8 to i32
        %9 = arith.muli %7, %8 : i32
        %10 = arith.addi %6, %9 : i32
        affine.store %10, %y_tile[0] : memref<2xi32, "scratchpad">
      } {cnm.class = "c1"}
      %11 = memref.subview %y_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
      memref.copy %11, %y_1 : memref<i32, strided<[]>, "scratchpad"> to memref<i32>
    }
    cnm.gather %y_buffer[(d0, d1, d2) -> (d1 mod 2, d1 floordiv 2)] of %workgroup into %partial : !cnm.buffer<i32 on 1x32x1, level 0> into memref<2x16xi32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x32x1>
    affine.for %n = 0 to 2 {
      affine.for %n_1 = 0 to 16 {
        %12 = memref.load %y[%n_1] : memref<16xi32>
        %13 = memref.load %partial[%n, %n_1] : memref<2x16xi32>
        %14 = arith.addi %12, %13 : i32
        memref.store %14, %y[%n_1] : memref<16xi32>
      }
    }
    %15 = bufferization.to_tensor %y restrict : memref<16xi32> to tensor<16xi32>
    func.return %15 : tensor<16xi32>
  }
}
