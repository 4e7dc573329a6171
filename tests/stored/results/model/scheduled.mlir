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
    %1 = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%1 : f32) outs(%partial : memref<8x8x16xf32>)
    cnm.compute
      ins(%x0_2[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] : memref<8x8x2xf32>,
          %w0_3[(d0, d1, d2) -> (d1 mod 8, d2)] : memref<8x16x2xf32, strided<[32, 1, 16]>>)
      outs(%partial[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] : memref<8x8x16xf32>)
      on hierarchy<1x64x16>
      do (%x0_3: memref<2xf32>, %w0_4: memref<2xf32>, %x1_1: memref<f32>) {
        %x1_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %2 = memref.subview %x1_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %x1_1, %2 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %w0_tile = memref.alloca() : memref<2xf32, "scratchpad">
        memref.copy %w0_4, %w0_tile : memref<2xf32> to memref<2xf32, "scratchpad">
        %x0_tile = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
        memref.copy %x0_3, %x0_tile : memref<2xf32> to memref<2xf32, "scratchpad">
        affine.for %k = 0 to 2 {
          %3 = memref.load %x0_tile[%k] : memref<2xf32, "scratchpad">
          %4 = memref.load %w0_tile[%k] : memref<2xf32, "scratchpad">
          %5 = affine.load %x1_tile[0] : memref<2xf32, "scratchpad">
          %6 = arith.mulf %3, %4 : f32
          %7 = arith.addf %5, %6 : f32
          affine.store %7, %x1_tile[0] : memref<2xf32, "scratchpad">
        }
        %8 = memref.subview %x1_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %8, %x1_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {levels = array<i64: 1, 0, 0>}
    affine.for %n = 0 to 8 {
      affine.for %n_1 = 0 to 8 {
        affine.for %n_2 = 0 to 16 {
          %9 = memref.load %x1[%n_1, %n_2] : memref<8x16xf32>
          %10 = memref.load %partial[%n, %n_1, %n_2] : memref<8x8x16xf32>
          %11 = arith.addf %9, %10 : f32
          memref.store %11, %x1[%n_1, %n_2] : memref<8x16xf32>
        }
      }
    }
    %12 = arith.constant 0.000000e+00 : f32
    %x2 = memref.alloc() {cnm.axes = ["c0", "c3"]} : memref<8x16xf32>
    linalg.fill ins(%12 : f32) outs(%x2 : memref<8x16xf32>)
    %x1_2 = memref.expand_shape %x1 [[0], [1, 2]] output_shape [8, 8, 2] : memref<8x16xf32> into memref<8x8x2xf32>
    %w1_2 = memref.expand_shape %w1_1 [[0, 1], [2]] output_shape [8, 2, 16] : memref<16x16xf32> into memref<8x2x16xf32>
    %w1_3 = memref.transpose %w1_2 (d0, d1, d2) -> (d0, d2, d1) : memref<8x2x16xf32> to memref<8x16x2xf32, strided<[32, 1, 16]>>
    %partial_1 = memref.alloc() : memref<8x8x16xf32>
    %13 = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%13 : f32) outs(%partial_1 : memref<8x8x16xf32>)
    cnm.compute
      ins(%x1_2[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] : memref<8x8x2xf32>,
          %w1_3[(d0, d1, d2) -> (d1 mod 8, d2)] : memref<8x16x2xf32, strided<[32, 1, 16]>>)
      outs(%partial_1[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] : memref<8x8x16xf32>)
      on hierarchy<1x64x16>
      do (%x1_3: memref<2xf32>, %w1_4: memref<2xf32>, %x2_1: memref<f32>) {
        %x2_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %14 = memref.subview %x2_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %x2_1, %14 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %w1_tile = memref.alloca() : memref<2xf32, "scratchpad">
        memref.copy %w1_4, %w1_tile : memref<2xf32> to memref<2xf32, "scratchpad">
        %x1_tile_1 = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
        memref.copy %x1_3, %x1_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
        affine.for %k_1 = 0 to 2 {
          %15 = memref.load %x1_tile_1[%k_1] : memref<2xf32, "scratchpad">
          %16 = memref.load %w1_tile[%k_1] : memref<2xf32, "scratchpad">
          %17 = affine.load %x2_tile[0] : memref<2xf32, "scratchpad">
          %18 = arith.mulf %15, %16 : f32
          %19 = arith.addf %17, %18 : f32
          affine.store %19, %x2_tile[0] : memref<2xf32, "scratchpad">
        }
        %20 = memref.subview %x2_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %20, %x2_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {levels = array<i64: 1, 0, 0>}
    affine.for %n_3 = 0 to 8 {
      affine.for %n_4 = 0 to 8 {
        affine.for %n_5 = 0 to 16 {
          %21 = memref.load %x2[%n_4, %n_5] : memref<8x16xf32>
          %22 = memref.load %partial_1[%n_3, %n_4, %n_5] : memref<8x8x16xf32>
          %23 = arith.addf %21, %22 : f32
          memref.store %23, %x2[%n_4, %n_5] : memref<8x16xf32>
        }
      }
    }
    %24 = arith.constant 0.000000e+00 : f32
    %x3 = memref.alloc() {cnm.axes = ["c0", "c4"]} : memref<8x16xf32>
    linalg.fill ins(%24 : f32) outs(%x3 : memref<8x16xf32>)
    %x2_2 = memref.expand_shape %x2 [[0], [1, 2]] output_shape [8, 8, 2] : memref<8x16xf32> into memref<8x8x2xf32>
    %w2_2 = memref.expand_shape %w2_1 [[0, 1], [2]] output_shape [8, 2, 16] : memref<16x16xf32> into memref<8x2x16xf32>
    %w2_3 = memref.transpose %w2_2 (d0, d1, d2) -> (d0, d2, d1) : memref<8x2x16xf32> to memref<8x16x2xf32, strided<[32, 1, 16]>>
    %partial_2 = memref.alloc() : memref<8x8x16xf32>
    %25 = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%25 : f32) outs(%partial_2 : memref<8x8x16xf32>)
    cnm.compute
      ins(%x2_2[(d0, d1, d2) -> (d1 floordiv 8, d1 mod 8)] : memref<8x8x2xf32>,
          %w2_3[(d0, d1, d2) -> (d1 mod 8, d2)] : memref<8x16x2xf32, strided<[32, 1, 16]>>)
      outs(%partial_2[(d0, d1, d2) -> (d1 mod 8, d1 floordiv 8, d2)] : memref<8x8x16xf32>)
      on hierarchy<1x64x16>
      do (%x2_3: memref<2xf32>, %w2_4: memref<2xf32>, %x3_1: memref<f32>) {
        %x3_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %26 = memref.subview %x3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %x3_1, %26 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %w2_tile = memref.alloca() : memref<2xf32, "scratchpad">
        memref.copy %w2_4, %w2_tile : memref<2xf32> to memref<2xf32, "scratchpad">
        %x2_tile_1 = memref.alloca() {cnm.shared} : memref<2xf32, "scratchpad">
        memref.copy %x2_3, %x2_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
        affine.for %k_2 = 0 to 2 {
          %27 = memref.load %x2_tile_1[%k_2] : memref<2xf32, "scratchpad">
          %28 = memref.load %w2_tile[%k_2] : memref<2xf32, "scratchpad">
          %29 = affine.load %x3_tile[0] : memref<2xf32, "scratchpad">
          %30 = arith.mulf %27, %28 : f32
          %31 = arith.addf %29, %30 : f32
          affine.store %31, %x3_tile[0] : memref<2xf32, "scratchpad">
        }
        %32 = memref.subview %x3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %32, %x3_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {levels = array<i64: 1, 0, 0>}
    affine.for %n_6 = 0 to 8 {
      affine.for %n_7 = 0 to 8 {
        affine.for %n_8 = 0 to 16 {
          %33 = memref.load %x3[%n_7, %n_8] : memref<8x16xf32>
          %34 = memref.load %partial_2[%n_6, %n_7, %n_8] : memref<8x8x16xf32>
          %35 = arith.addf %33, %34 : f32
          memref.store %35, %x3[%n_7, %n_8] : memref<8x16xf32>
        }
      }
    }
    %36 = arith.constant 0.000000e+00 : f32
    %y = memref.alloc() {cnm.axes = ["c0", "c5"]} : memref<8x4xf32>
    linalg.fill ins(%36 : f32) outs(%y : memref<8x4xf32>)
    %partial_3 = memref.alloc() : memref<16x8x4xf32>
    %37 = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%37 : f32) outs(%partial_3 : memref<16x8x4xf32>)
    cnm.compute
      ins(%x3[(d0, d1, d2) -> (d1 floordiv 8, (d1 mod 2) * 8 + d2)] : memref<8x16xf32>,
          %w3_1[(d0, d1, d2) -> ((d1 mod 2) * 8 + d2, (d1 floordiv 2) mod 4)] : memref<16x4xf32>)
      outs(%partial_3[(d0, d1, d2) -> ((d1 mod 2) * 8 + d2, d1 floordiv 8, (d1 floordiv 2) mod 4)] : memref<16x8x4xf32>)
      on hierarchy<1x64x8>
      do (%x3_2: memref<f32>, %w3_2: memref<f32>, %y_1: memref<f32>) {
        %y_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %38 = memref.subview %y_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %y_1, %38 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %w3_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %39 = memref.subview %w3_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %w3_2, %39 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %x3_tile_1 = memref.alloca() : memref<2xf32, "scratchpad">
        %40 = memref.subview %x3_tile_1[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %x3_2, %40 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        affine.for %k_3 = 0 to 1 {
          %41 = affine.load %x3_tile_1[0] : memref<2xf32, "scratchpad">
          %42 = affine.load %w3_tile[0] : memref<2xf32, "scratchpad">
          %43 = affine.load %y_tile[0] : memref<2xf32, "scratchpad">
          %44 = arith.mulf %41, %42 : f32
          %45 = arith.addf %43, %44 : f32
          affine.store %45, %y_tile[0] : memref<2xf32, "scratchpad">
        }
        %46 = memref.subview %y_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %46, %y_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      }
    affine.for %n_9 = 0 to 16 {
      affine.for %n_10 = 0 to 8 {
        affine.for %n_11 = 0 to 4 {
          %47 = memref.load %y[%n_10, %n_11] : memref<8x4xf32>
          %48 = memref.load %partial_3[%n_9, %n_10, %n_11] : memref<16x8x4xf32>
          %49 = arith.addf %47, %48 : f32
          memref.store %49, %y[%n_10, %n_11] : memref<8x4xf32>
        }
      }
    }
    %50 = bufferization.to_tensor %y restrict : memref<8x4xf32> to tensor<8x4xf32>
    func.return %50 : tensor<8x4xf32>
  }
}
