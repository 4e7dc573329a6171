builtin.module {
  func.func @main(%x: tensor<32x16xf32> {cnm.axes = ["i", "j"]}) -> tensor<32x16xf32> {
    %x_1 = bufferization.to_buffer %x : tensor<32x16xf32> to memref<32x16xf32>
    %0 = arith.constant 0xff800000 : f32
    %1 = memref.alloc() {cnm.axes = ["i"]} : memref<32xf32>
    linalg.fill ins(%0 : f32) outs(%1 : memref<32xf32>)
    %partial = memref.alloc() : memref<16x32xf32>
    %2 = arith.constant 0xff800000 : f32
    linalg.fill ins(%2 : f32) outs(%partial : memref<16x32xf32>)
    cnm.compute
      ins(%x_1[(d0, d1, d2) -> ((d1 floordiv 8) * 4 + d2 floordiv 2, (d1 mod 8) * 2 + d2 mod 2)] : memref<32x16xf32>)
      outs(%partial[(d0, d1, d2) -> ((d1 mod 8) * 2 + d2 mod 2, (d1 floordiv 8) * 4 + d2 floordiv 2)] : memref<16x32xf32>)
      on hierarchy<1x64x8>
      do (%x_2: memref<f32>, %3: memref<f32>) {
        %buffer_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %4 = memref.subview %buffer_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %3, %4 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %x_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %5 = memref.subview %x_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %x_2, %5 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        affine.for %k = 0 to 1 {
          %6 = affine.load %x_tile[0] : memref<2xf32, "scratchpad">
          %7 = affine.load %buffer_tile[0] : memref<2xf32, "scratchpad">
          %8 = arith.maximumf %7, %6 : f32
          affine.store %8, %buffer_tile[0] : memref<2xf32, "scratchpad">
        }
        %9 = memref.subview %buffer_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %9, %3 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {name = "op0"}
    affine.for %n = 0 to 16 {
      affine.for %n_1 = 0 to 32 {
        %10 = memref.load %1[%n_1] : memref<32xf32>
        %11 = memref.load %partial[%n, %n_1] : memref<16x32xf32>
        %12 = arith.maximumf %10, %11 : f32
        memref.store %12, %1[%n_1] : memref<32xf32>
      }
    }
    %13 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    %14 = arith.constant 0.000000e+00 : f32
    %15 = memref.alloc() {cnm.axes = ["i"]} : memref<32xf32>
    linalg.fill ins(%14 : f32) outs(%15 : memref<32xf32>)
    %partial_1 = memref.alloc() : memref<8x32xf32>
    %16 = arith.constant 0.000000e+00 : f32
    linalg.fill ins(%16 : f32) outs(%partial_1 : memref<8x32xf32>)
    %x_3 = memref.expand_shape %x_1 [[0, 1], [2, 3]] output_shape [16, 2, 8, 2] : memref<32x16xf32> into memref<16x2x8x2xf32>
    %x_4 = memref.transpose %x_3 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<16x2x8x2xf32> to memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>
    %17 = memref.expand_shape %1 [[0, 1]] output_shape [16, 2] : memref<32xf32> into memref<16x2xf32>
    %18 = memref.expand_shape %13 [[0, 1], [2, 3]] output_shape [16, 2, 8, 2] : memref<32x16xf32> into memref<16x2x8x2xf32>
    %19 = memref.transpose %18 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<16x2x8x2xf32> to memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>
    %partial_2 = memref.expand_shape %partial_1 [[0], [1, 2]] output_shape [8, 16, 2] : memref<8x32xf32> into memref<8x16x2xf32>
    cnm.compute
      ins(%x_4[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2, (d1 mod 4) * 2 + d2 mod 2)] : memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>,
          %17[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2)] : memref<16x2xf32>)
      outs(%19[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2, (d1 mod 4) * 2 + d2 mod 2)] : memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>,
           %partial_2[(d0, d1, d2) -> ((d1 mod 4) * 2 + d2 mod 2, (d1 floordiv 4) * 4 + d2 floordiv 2)] : memref<8x16x2xf32>)
      on hierarchy<1x16x8>
      do (%x_5: memref<2x2xf32>, %20: memref<2xf32>, %21: memref<2x2xf32>, %22: memref<2xf32>) {
        %buffer_tile_1 = memref.alloca() : memref<2xf32, "scratchpad">
        memref.copy %22, %buffer_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
        %buffer_tile_2 = memref.alloca() : memref<2x2xf32, "scratchpad">
        %buffer_tile_3 = memref.alloca() : memref<2xf32, "scratchpad">
        memref.copy %20, %buffer_tile_3 : memref<2xf32> to memref<2xf32, "scratchpad">
        %x_tile_1 = memref.alloca() : memref<2x2xf32, "scratchpad">
        memref.copy %x_5, %x_tile_1 : memref<2x2xf32> to memref<2x2xf32, "scratchpad">
        affine.parallel (%i) = (0) to (2) {
          affine.for %k_1 = 0 to 2 {
            %23 = memref.load %x_tile_1[%i, %k_1] : memref<2x2xf32, "scratchpad">
            %24 = memref.load %buffer_tile_3[%i] : memref<2xf32, "scratchpad">
            %25 = arith.subf %23, %24 : f32
            %26 = math.exp %25 : f32
            memref.store %26, %buffer_tile_2[%i, %k_1] : memref<2x2xf32, "scratchpad">
            %27 = memref.load %buffer_tile_1[%i] : memref<2xf32, "scratchpad">
            %28 = arith.addf %27, %26 : f32
            memref.store %28, %buffer_tile_1[%i] : memref<2xf32, "scratchpad">
          }
        }
        memref.copy %buffer_tile_2, %21 : memref<2x2xf32, "scratchpad"> to memref<2x2xf32>
        memref.copy %buffer_tile_1, %22 : memref<2xf32, "scratchpad"> to memref<2xf32>
      } {name = "op3"}
    affine.for %n_2 = 0 to 8 {
      affine.for %n_3 = 0 to 32 {
        %29 = memref.load %15[%n_3] : memref<32xf32>
        %30 = memref.load %partial_1[%n_2, %n_3] : memref<8x32xf32>
        %31 = arith.addf %29, %30 : f32
        memref.store %31, %15[%n_3] : memref<32xf32>
      }
    }
    %32 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    cnm.compute
      ins(%13[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8, (d1 mod 2) * 8 + d2 mod 8)] : memref<32x16xf32>,
          %15[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8)] : memref<32xf32>)
      outs(%32[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8, (d1 mod 2) * 8 + d2 mod 8)] : memref<32x16xf32>)
      on hierarchy<1x32x16>
      do (%33: memref<f32>, %34: memref<f32>, %35: memref<f32>) {
        %buffer_tile_4 = memref.alloca() : memref<2xf32, "scratchpad">
        %buffer_tile_5 = memref.alloca() : memref<2xf32, "scratchpad">
        %36 = memref.subview %buffer_tile_5[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %34, %36 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %buffer_tile_6 = memref.alloca() : memref<2xf32, "scratchpad">
        %37 = memref.subview %buffer_tile_6[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %33, %37 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %38 = affine.load %buffer_tile_6[0] : memref<2xf32, "scratchpad">
        %39 = affine.load %buffer_tile_5[0] : memref<2xf32, "scratchpad">
        %40 = arith.divf %38, %39 : f32
        affine.store %40, %buffer_tile_4[0] : memref<2xf32, "scratchpad">
        %41 = memref.subview %buffer_tile_4[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %41, %35 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {name = "op4"}
    %42 = bufferization.to_tensor %32 restrict : memref<32x16xf32> to tensor<32x16xf32>
    func.return %42 : tensor<32x16xf32>
  }
}
