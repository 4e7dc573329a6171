builtin.module {
  func.func @main(%x: tensor<4x32xf32> {cnm.axes = ["c0", "c1"]}, %f: tensor<32x16xf32> {cnm.constant = "f", cnm.digest = "e7ed7d62b5d423d6", cnm.axes = ["c1", "c2"], cnm.resident}) -> tensor<4x16xf32> {
    %f_1 = bufferization.to_buffer %f : tensor<32x16xf32> to memref<32x16xf32>
    %x_1 = bufferization.to_buffer %x : tensor<4x32xf32> to memref<4x32xf32>
    %d = memref.alloc() {cnm.axes = ["c0", "c1"]} : memref<4x32xf32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x16x8>
    %x_buffer = cnm.alloc() for %workgroup : !cnm.buffer<f32 on 1x16x8, level 0>
    %d_buffer = cnm.alloc() for %workgroup : !cnm.buffer<f32 on 1x16x8, level 0>
    cnm.scatter %x_1 into %x_buffer[(d0, d1, d2) -> ((d1 floordiv 8) * 2 + d2 floordiv 4, (d1 mod 8) * 4 + d2 mod 4)] of %workgroup : memref<4x32xf32> into !cnm.buffer<f32 on 1x16x8, level 0>
    cnm.launch %workgroup ins(%x_buffer : !cnm.buffer<f32 on 1x16x8, level 0>) outs(%d_buffer : !cnm.buffer<f32 on 1x16x8, level 0>) on !cnm.workgroup<1x16x8> {
    ^bb0(%x_2: memref<f32>, %d_1: memref<f32>):
      %d_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %x_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %0 = memref.subview %x_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %x_2, %0 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %1 = affine.load %x_tile[0] : memref<2xf32, "scratchpad">
      %2 = arith.constant 1.000000e-02 : f32
      %3 = arith.constant -128 : i8
      %4 = arith.divf %1, %2 : f32
      %5 = math.roundeven %4 : f32
      %6 = arith.uitofp %3 : i8 to f32
      %7 = arith.addf %5, %6 : f32
      %8 = arith.constant 0.000000e+00 : f32
      %9 = arith.maximumf %7, %8 : f32
      %10 = arith.constant 2.550000e+02 : f32
      %11 = arith.minimumf %9, %10 : f32
      %12 = arith.fptoui %11 : f32 to i8
      %13 = arith.constant 1.000000e-02 : f32
      %14 = arith.constant -128 : i8
      %15 = arith.extui %12 : i8 to i32
      %16 = arith.extui %14 : i8 to i32
      %17 = arith.subi %15, %16 : i32
      %18 = arith.sitofp %17 : i32 to f32
      %19 = arith.mulf %18, %13 : f32
      affine.store %19, %d_tile[0] : memref<2xf32, "scratchpad">
      %20 = memref.subview %d_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %20, %d_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %d_buffer[(d0, d1, d2) -> ((d1 floordiv 8) * 2 + d2 floordiv 4, (d1 mod 8) * 4 + d2 mod 4)] of %workgroup into %d : !cnm.buffer<f32 on 1x16x8, level 0> into memref<4x32xf32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x16x8>
    %21 = arith.constant 0.000000e+00 : f32
    %h = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    linalg.fill ins(%21 : f32) outs(%h : memref<4x16xf32>)
    %partial = memref.alloc() : memref<32x4x16xf32>
    %f_2 = memref.expand_shape %f_1 [[0], [1, 2]] output_shape [32, 2, 8] : memref<32x16xf32> into memref<32x2x8xf32>
    %partial_1 = memref.expand_shape %partial [[0], [1], [2, 3]] output_shape [32, 4, 2, 8] : memref<32x4x16xf32> into memref<32x4x2x8xf32>
    %workgroup_1 = cnm.workgroup : !cnm.workgroup<1x32x8>
    %d_buffer_1 = cnm.alloc() for %workgroup_1 : !cnm.buffer<f32 on 1x32x8, level 0>
    %f_buffer = cnm.alloc() for %workgroup_1 : !cnm.buffer<8xf32 on 1x32x8, level 0>
    %h_buffer = cnm.alloc() for %workgroup_1 : !cnm.buffer<8xf32 on 1x32x8, level 0>
    cnm.scatter %d into %d_buffer_1[(d0, d1, d2) -> ((d1 floordiv 16) * 2 + d2 floordiv 4, (d1 mod 16) * 2 + d2 mod 2)] of %workgroup_1 : memref<4x32xf32> into !cnm.buffer<f32 on 1x32x8, level 0>
    cnm.scatter %f_2 into %f_buffer[(d0, d1, d2) -> ((d1 mod 16) * 2 + d2 mod 2, (d2 floordiv 2) mod 2)] of %workgroup_1 {cnm.setup} : memref<32x2x8xf32> into !cnm.buffer<8xf32 on 1x32x8, level 0>
    cnm.set_zero %h_buffer : !cnm.buffer<8xf32 on 1x32x8, level 0>
    cnm.launch %workgroup_1 ins(%d_buffer_1, %f_buffer : !cnm.buffer<f32 on 1x32x8, level 0>, !cnm.buffer<8xf32 on 1x32x8, level 0>) outs(%h_buffer : !cnm.buffer<8xf32 on 1x32x8, level 0>) on !cnm.workgroup<1x32x8> {
    ^bb0(%d_2: memref<f32>, %f_3: memref<8xf32>, %h_1: memref<8xf32>):
      %h_tile = memref.alloca() : memref<8xf32, "scratchpad">
      memref.copy %h_1, %h_tile : memref<8xf32> to memref<8xf32, "scratchpad">
      %f_tile = memref.alloca() : memref<8xf32, "scratchpad">
      memref.copy %f_3, %f_tile : memref<8xf32> to memref<8xf32, "scratchpad">
      %d_tile_1 = memref.alloca() : memref<2xf32, "scratchpad">
      %22 = memref.subview %d_tile_1[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %d_2, %22 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      affine.parallel (%i) = (0) to (8) {
        affine.for %k = 0 to 1 {
          %23 = affine.load %d_tile_1[0] : memref<2xf32, "scratchpad">
          %24 = memref.load %f_tile[%i] : memref<8xf32, "scratchpad">
          %25 = memref.load %h_tile[%i] : memref<8xf32, "scratchpad">
          %26 = arith.mulf %23, %24 : f32
          %27 = arith.addf %25, %26 : f32
          memref.store %27, %h_tile[%i] : memref<8xf32, "scratchpad">
        }
      }
      memref.copy %h_tile, %h_1 : memref<8xf32, "scratchpad"> to memref<8xf32>
    }
    cnm.gather %h_buffer[(d0, d1, d2) -> ((d1 mod 16) * 2 + d2 mod 2, (d1 floordiv 16) * 2 + d2 floordiv 4, (d2 floordiv 2) mod 2)] of %workgroup_1 into %partial_1 : !cnm.buffer<8xf32 on 1x32x8, level 0> into memref<32x4x2x8xf32>
    cnm.free_workgroup %workgroup_1 : !cnm.workgroup<1x32x8>
    affine.for %n = 0 to 32 {
      affine.for %n_1 = 0 to 4 {
        affine.for %n_2 = 0 to 16 {
          %28 = memref.load %h[%n_1, %n_2] : memref<4x16xf32>
          %29 = memref.load %partial[%n, %n_1, %n_2] : memref<32x4x16xf32>
          %30 = arith.addf %28, %29 : f32
          memref.store %30, %h[%n_1, %n_2] : memref<4x16xf32>
        }
      }
    }
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    %h_2 = memref.expand_shape %h [[0], [1, 2]] output_shape [4, 2, 8] : memref<4x16xf32> into memref<4x2x8xf32>
    %y_1 = memref.expand_shape %y [[0], [1, 2]] output_shape [4, 2, 8] : memref<4x16xf32> into memref<4x2x8xf32>
    %workgroup_2 = cnm.workgroup : !cnm.workgroup<1x4x2>
    %h_buffer_1 = cnm.alloc() for %workgroup_2 : !cnm.buffer<8xf32 on 1x4x2, level 0>
    %y_buffer = cnm.alloc() for %workgroup_2 : !cnm.buffer<8xf32 on 1x4x2, level 0>
    cnm.scatter %h_2 into %h_buffer_1[(d0, d1, d2) -> (d1, d2)] of %workgroup_2 : memref<4x2x8xf32> into !cnm.buffer<8xf32 on 1x4x2, level 0>
    cnm.launch %workgroup_2 ins(%h_buffer_1 : !cnm.buffer<8xf32 on 1x4x2, level 0>) outs(%y_buffer : !cnm.buffer<8xf32 on 1x4x2, level 0>) on !cnm.workgroup<1x4x2> {
    ^bb0(%h_3: memref<8xf32>, %y_2: memref<8xf32>):
      %y_tile = memref.alloca() : memref<8xf32, "scratchpad">
      %h_tile_1 = memref.alloca() : memref<8xf32, "scratchpad">
      memref.copy %h_3, %h_tile_1 : memref<8xf32> to memref<8xf32, "scratchpad">
      affine.parallel (%i_1) = (0) to (8) {
        %31 = memref.load %h_tile_1[%i_1] : memref<8xf32, "scratchpad">
        %32 = arith.constant 0.000000e+00 : f32
        %33 = arith.maximumf %31, %32 : f32
        memref.store %33, %y_tile[%i_1] : memref<8xf32, "scratchpad">
      }
      memref.copy %y_tile, %y_2 : memref<8xf32, "scratchpad"> to memref<8xf32>
    }
    cnm.gather %y_buffer[(d0, d1, d2) -> (d1, d2)] of %workgroup_2 into %y_1 : !cnm.buffer<8xf32 on 1x4x2, level 0> into memref<4x2x8xf32>
    cnm.free_workgroup %workgroup_2 : !cnm.workgroup<1x4x2>
    %34 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %34 : tensor<4x16xf32>
  }
}
