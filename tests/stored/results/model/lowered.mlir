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
    %x0_2 = memref.expand_shape %x0_1 [[0], [1, 2]] output_shape [8, 8, 2] : memref<8x16xf32> into memref<8x8x2xf32>
    %w0_2 = memref.expand_shape %w0_1 [[0, 1], [2]] output_shape [8, 2, 16] : memref<16x16xf32> into memref<8x2x16xf32>
    %w0_3 = memref.transpose %w0_2 (d0, d1, d2) -> (d0, d2, d1) : memref<8x2x16xf32> to memref<8x16x2xf32, strided<[32, 1, 16]>>
    %partial = memref.alloc() : memref<8x8x16xf32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x64x16>
    %x0_buffer = cnm.alloc() for %workgroup : !cnm.buffer<2xf32 on 1x64x16, level 1>
    %w0_buffer = cnm.alloc() for %workgroup : !cnm.buffer<2xf32 on 1x64x16, level 0>
    %x1_buffer = cnm.alloc() for %workgroup : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.scatter %x0_2 into %x0_buffer[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] of %workgroup : memref<8x8x2xf32> into !cnm.buffer<2xf32 on 1x64x16, level 1>
    cnm.scatter %w0_3 into %w0_buffer[(d0, d1, d2) -> (d1 mod 8, d2)] of %workgroup {cnm.setup} : memref<8x16x2xf32, strided<[32, 1, 16]>> into !cnm.buffer<2xf32 on 1x64x16, level 0>
    cnm.set_zero %x1_buffer : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.launch %workgroup ins(%x0_buffer, %w0_buffer : !cnm.buffer<2xf32 on 1x64x16, level 1>, !cnm.buffer<2xf32 on 1x64x16, level 0>) outs(%x1_buffer : !cnm.buffer<f32 on 1x64x16, level 0>) on !cnm.workgroup<1x64x16> {
    ^bb0(%x0_3: memref<2xf32>, %w0_4: memref<2xf32>, %x1_1: memref<f32>):
      %x1_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %1 = memref.subview %x1_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %x1_1, %1 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %w0_tile = memref.alloca() : memref<2xf32, "scratchpad">
      memref.copy %w0_4, %w0_tile : memref<2xf32> to memref<2xf32, "scratchpad">
      %x0_tile = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
      memref.copy %x0_3, %x0_tile : memref<2xf32> to memref<2xf32, "scratchpad">
      affine.for %k = 0 to 2 {
        %2 = memref.load %x0_tile[%k] : memref<2xf32, "scratchpad">
        %3 = memref.load %w0_tile[%k] : memref<2xf32, "scratchpad">
        %4 = affine.load %x1_tile[0] : memref<2xf32, "scratchpad">
        %5 = arith.mulf %2, %3 : f32
        %6 = arith.addf %4, %5 : f32
        affine.store %6, %x1_tile[0] : memref<2xf32, "scratchpad">
      }
      %7 = memref.subview %x1_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %7, %x1_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %x1_buffer[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] of %workgroup into %partial : !cnm.buffer<f32 on 1x64x16, level 0> into memref<8x8x16xf32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x64x16>
    affine.for %n = 0 to 8 {
      affine.for %n_1 = 0 to 8 {
        affine.for %n_2 = 0 to 16 {
          %8 = memref.load %x1[%n_1, %n_2] : memref<8x16xf32>
          %9 = memref.load %partial[%n, %n_1, %n_2] : memref<8x8x16xf32>
          %10 = arith.addf %8, %9 : f32
          memref.store %10, %x1[%n_1, %n_2] : memref<8x16xf32>
        }
      }
    }
    %11 = arith.constant 0.000000e+00 : f32
    %x2 = memref.alloc() {cnm.axes = ["c0", "c3"]} : memref<8x16xf32>
    linalg.fill ins(%11 : f32) outs(%x2 : memref<8x16xf32>)
    %x1_2 = memref.expand_shape %x1 [[0], [1, 2]] output_shape [8, 8, 2] : memref<8x16xf32> into memref<8x8x2xf32>
    %w1_2 = memref.expand_shape %w1_1 [[0, 1], [2]] output_shape [8, 2, 16] : memref<16x16xf32> into memref<8x2x16xf32>
    %w1_3 = memref.transpose %w1_2 (d0, d1, d2) -> (d0, d2, d1) : memref<8x2x16xf32> to memref<8x16x2xf32, strided<[32, 1, 16]>>
    %partial_1 = memref.alloc() : memref<8x8x16xf32>
    %workgroup_1 = cnm.workgroup : !cnm.workgroup<1x64x16>
    %x1_buffer_1 = cnm.alloc() for %workgroup_1 : !cnm.buffer<2xf32 on 1x64x16, level 1>
    %w1_buffer = cnm.alloc() for %workgroup_1 : !cnm.buffer<2xf32 on 1x64x16, level 0>
    %x2_buffer = cnm.alloc() for %workgroup_1 : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.scatter %x1_2 into %x1_buffer_1[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] of %workgroup_1 : memref<8x8x2xf32> into !cnm.buffer<2xf32 on 1x64x16, level 1>
    cnm.scatter %w1_3 into %w1_buffer[(d0, d1, d2) -> (d1 mod 8, d2)] of %workgroup_1 {cnm.setup} : memref<8x16x2xf32, strided<[32, 1, 16]>> into !cnm.buffer<2xf32 on 1x64x16, level 0>
    cnm.set_zero %x2_buffer : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.launch %workgroup_1 ins(%x1_buffer_1, %w1_buffer : !cnm.buffer<2xf32 on 1x64x16, level 1>, !cnm.buffer<2xf32 on 1x64x16, level 0>) outs(%x2_buffer : !cnm.buffer<f32 on 1x64x16, level 0>) on !cnm.workgroup<1x64x16> {
    ^bb0(%x1_3: memref<2xf32>, %w1_4: memref<2xf32>, %x2_1: memref<f32>):
      %x2_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %12 = memref.subview %x2_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %x2_1, %12 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %w1_tile = memref.alloca() : memref<2xf32, "scratchpad">
      memref.copy %w1_4, %w1_tile : memref<2xf32> to memref<2xf32, "scratchpad">
      %x1_tile_1 = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
      memref.copy %x1_3, %x1_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
      affine.for %k_1 = 0 to 2 {
        %13 = memref.load %x1_tile_1[%k_1] : memref<2xf32, "scratchpad">
        %14 = memref.load %w1_tile[%k_1] : memref<2xf32, "scratchpad">
        %15 = affine.load %x2_tile[0] : memref<2xf32, "scratchpad">
        %16 = arith.mulf %13, %14 : f32
        %17 = arith.addf %15, %16 : f32
        affine.store %17, %x2_tile[0] : memref<2xf32, "scratchpad">
      }
      %18 = memref.subview %x2_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %18, %x2_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %x2_buffer[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] of %workgroup_1 into %partial_1 : !cnm.buffer<f32 on 1x64x16, level 0> into memref<8x8x16xf32>
    cnm.free_workgroup %workgroup_1 : !cnm.workgroup<1x64x16>
    affine.for %n_3 = 0 to 8 {
      affine.for %n_4 = 0 to 8 {
        affine.for %n_5 = 0 to 16 {
          %19 = memref.load %x2[%n_4, %n_5] : memref<8x16xf32>
          %20 = memref.load %partial_1[%n_3, %n_4, %n_5] : memref<8x8x16xf32>
          %21 = arith.addf %19, %20 : f32
          memref.store %21, %x2[%n_4, %n_5] : memref<8x16xf32>
        }
      }
    }
    %22 = arith.constant 0.000000e+00 : f32
    %x3 = memref.alloc() {cnm.axes = ["c0", "c4"]} : memref<8x16xf32>
    linalg.fill ins(%22 : f32) outs(%x3 : memref<8x16xf32>)
    %x2_2 = memref.expand_shape %x2 [[0], [1, 2]] output_shape [8, 8, 2] : memref<8x16xf32> into memref<8x8x2xf32>
    %w2_2 = memref.expand_shape %w2_1 [[0, 1], [2]] output_shape [8, 2, 16] : memref<16x16xf32> into memref<8x2x16xf32>
    %w2_3 = memref.transpose %w2_2 (d0, d1, d2) -> (d0, d2, d1) : memref<8x2x16xf32> to memref<8x16x2xf32, strided<[32, 1, 16]>>
    %partial_2 = memref.alloc() : memref<8x8x16xf32>
    %workgroup_2 = cnm.workgroup : !cnm.workgroup<1x64x16>
    %x2_buffer_1 = cnm.alloc() for %workgroup_2 : !cnm.buffer<2xf32 on 1x64x16, level 1>
    %w2_buffer = cnm.alloc() for %workgroup_2 : !cnm.buffer<2xf32 on 1x64x16, level 0>
    %x3_buffer = cnm.alloc() for %workgroup_2 : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.scatter %x2_2 into %x2_buffer_1[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] of %workgroup_2 : memref<8x8x2xf32> into !cnm.buffer<2xf32 on 1x64x16, level 1>
    cnm.scatter %w2_3 into %w2_buffer[(d0, d1, d2) -> (d1 mod 8, d2)] of %workgroup_2 {cnm.setup} : memref<8x16x2xf32, strided<[32, 1, 16]>> into !cnm.buffer<2xf32 on 1x64x16, level 0>
    cnm.set_zero %x3_buffer : !cnm.buffer<f32 on 1x64x16, level 0>
    cnm.launch %workgroup_2 ins(%x2_buffer_1, %w2_buffer : !cnm.buffer<2xf32 on 1x64x16, level 1>, !cnm.buffer<2xf32 on 1x64x16, level 0>) outs(%x3_buffer : !cnm.buffer<f32 on 1x64x16, level 0>) on !cnm.workgroup<1x64x16> {
    ^bb0(%x2_3: memref<2xf32>, %w2_4: memref<2xf32>, %x3_1: memref<f32>):
      %x3_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %23 = memref.subview %x3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %x3_1, %23 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %w2_tile = memref.alloca() : memref<2xf32, "scratchpad">
      memref.copy %w2_4, %w2_tile : memref<2xf32> to memref<2xf32, "scratchpad">
      %x2_tile_1 = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
      memref.copy %x2_3, %x2_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
      affine.for %k_2 = 0 to 2 {
        %24 = memref.load %x2_tile_1[%k_2] : memref<2xf32, "scratchpad">
        %25 = memref.load %w2_tile[%k_2] : memref<2xf32, "scratchpad">
        %26 = affine.load %x3_tile[0] : memref<2xf32, "scratchpad">
        %27 = arith.mulf %24, %25 : f32
        %28 = arith.addf %26, %27 : f32
        affine.store %28, %x3_tile[0] : memref<2xf32, "scratchpad">
      }
      %29 = memref.subview %x3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %29, %x3_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %x3_buffer[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] of %workgroup_2 into %partial_2 : !cnm.buffer<f32 on 1x64x16, level 0> into memref<8x8x16xf32>
    cnm.free_workgroup %workgroup_2 : !cnm.workgroup<1x64x16>
    affine.for %n_6 = 0 to 8 {
      affine.for %n_7 = 0 to 8 {
        affine.for %n_8 = 0 to 16 {
          %30 = memref.load %x3[%n_7, %n_8] : memref<8x16xf32>
          %31 = memref.load %partial_2[%n_6, %n_7, %n_8] : memref<8x8x16xf32>
          %32 = arith.addf %30, %31 : f32
          memref.store %32, %x3[%n_7, %n_8] : memref<8x16xf32>
        }
      }
    }
    %33 = arith.constant 0.000000e+00 : f32
    %y = memref.alloc() {cnm.axes = ["c0", "c5"]} : memref<8x4xf32>
    linalg.fill ins(%33 : f32) outs(%y : memref<8x4xf32>)
    %partial_3 = memref.alloc() : memref<16x8x4xf32>
    %workgroup_3 = cnm.workgroup : !cnm.workgroup<1x64x8>
    %x3_buffer_1 = cnm.alloc() for %workgroup_3 : !cnm.buffer<f32 on 1x64x8, level 0>
    %w3_buffer = cnm.alloc() for %workgroup_3 : !cnm.buffer<f32 on 1x64x8, level 0>
    %y_buffer = cnm.alloc() for %workgroup_3 : !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.scatter %x3 into %x3_buffer_1[(d0, d1, d2) -> (d1 floordiv 8, (d1 mod 2) * 8 + d2)] of %workgroup_3 : memref<8x16xf32> into !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.scatter %w3_1 into %w3_buffer[(d0, d1, d2) -> ((d1 mod 2) * 8 + d2, (d1 floordiv 2) mod 4)] of %workgroup_3 {cnm.setup} : memref<16x4xf32> into !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.set_zero %y_buffer : !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.launch %workgroup_3 ins(%x3_buffer_1, %w3_buffer : !cnm.buffer<f32 on 1x64x8, level 0>, !cnm.buffer<f32 on 1x64x8, level 0>) outs(%y_buffer : !cnm.buffer<f32 on 1x64x8, level 0>) on !cnm.workgroup<1x64x8> {
    ^bb0(%x3_2: memref<f32>, %w3_2: memref<f32>, %y_1: memref<f32>):
      %y_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %34 = memref.subview %y_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %y_1, %34 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %w3_tile = memref.alloca() : memref<2xf32, "scratchpad">
      %35 = memref.subview %w3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %w3_2, %35 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %x3_tile_1 = memref.alloca() : memref<2xf32, "scratchpad">
      %36 = memref.subview %x3_tile_1[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %x3_2, %36 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      affine.for %k_3 = 0 to 1 {
        %37 = affine.load %x3_tile_1[0] : memref<2xf32, "scratchpad">
        %38 = affine.load %w3_tile[0] : memref<2xf32, "scratchpad">
        %39 = affine.load %y_tile[0] : memref<2xf32, "scratchpad">
        %40 = arith.mulf %37, %38 : f32
        %41 = arith.addf %39, %40 : f32
        affine.store %41, %y_tile[0] : memref<2xf32, "scratchpad">
      }
      %42 = memref.subview %y_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %42, %y_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %y_buffer[(d0, d1, d2) -> ((d1 mod 2) * 8 + d2, d1 floordiv 8, (d1 floordiv 2) mod 4)] of %workgroup_3 into %partial_3 : !cnm.buffer<f32 on 1x64x8, level 0> into memref<16x8x4xf32>
    cnm.free_workgroup %workgroup_3 : !cnm.workgroup<1x64x8>
    affine.for %n_9 = 0 to 16 {
      affine.for %n_10 = 0 to 8 {
        affine.for %n_11 = 0 to 4 {
          %43 = memref.load %y[%n_10, %n_11] : memref<8x4xf32>
          %44 = memref.load %partial_3[%n_9, %n_10, %n_11] : memref<16x8x4xf32>
          %45 = arith.addf %43, %44 : f32
          memref.store %45, %y[%n_10, %n_11] : memref<8x4xf32>
        }
      }
    }
    %46 = bufferization.to_tensor %y restrict : memref<8x4xf32> to tensor<8x4xf32>
    func.return %46 : tensor<8x4xf32>
  }
}
