builtin.module {
  func.func @main(%x: tensor<32x16xf32> {cnm.axes = ["i", "j"]}) -> tensor<32x16xf32> {
    %x_1 = bufferization.to_buffer %x : tensor<32x16xf32> to memref<32x16xf32>
    %0 = arith.constant 0xff800000 : f32
    %1 = memref.alloc() {cnm.axes = ["i"]} : memref<32xf32>
    linalg.fill ins(%0 : f32) outs(%1 : memref<32xf32>)
    %partial = memref.alloc() : memref<16x32xf32>
    %2 = arith.constant 0xff800000 : f32
    linalg.fill ins(%2 : f32) outs(%partial : memref<16x32xf32>)
    %workgroup = cnm.workgroup : !cnm.workgroup<1x64x8>
    %x_buffer = cnm.alloc() for %workgroup : !cnm.buffer<f32 on 1x64x8, level 0>
    %leaf_buffer = cnm.alloc() for %workgroup : !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.scatter %x_1 into %x_buffer[(d0, d1, d2) -> ((d1 floordiv 8) * 4 + d2 floordiv 2, (d1 mod 8) * 2 + d2 mod 2)] of %workgroup : memref<32x16xf32> into !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.scatter %partial into %leaf_buffer[(d0, d1, d2) -> ((d1 mod 8) * 2 + d2 mod 2, (d1 floordiv 8) * 4 + d2 floordiv 2)] of %workgroup : memref<16x32xf32> into !cnm.buffer<f32 on 1x64x8, level 0>
    cnm.launch %workgroup ins(%x_buffer : !cnm.buffer<f32 on 1x64x8, level 0>) outs(%leaf_buffer : !cnm.buffer<f32 on 1x64x8, level 0>) on !cnm.workgroup<1x64x8> {
    ^bb0(%x_2: memref<f32>, %3: memref<f32>):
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
    }
    cnm.gather %leaf_buffer[(d0, d1, d2) -> ((d1 mod 8) * 2 + d2 mod 2, (d1 floordiv 8) * 4 + d2 floordiv 2)] of %workgroup into %partial : !cnm.buffer<f32 on 1x64x8, level 0> into memref<16x32xf32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x64x8>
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
    %x_3 = memref.expand_shape %x_1 [[0, 1], [2, 3]] output_shape [16, 2, 8, 2] : memref<32x16xf32> into memref<16x2x8x2xf32>
    %x_4 = memref.transpose %x_3 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<16x2x8x2xf32> to memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>
    %16 = memref.expand_shape %1 [[0, 1]] output_shape [16, 2] : memref<32xf32> into memref<16x2xf32>
    %17 = memref.expand_shape %13 [[0, 1], [2, 3]] output_shape [16, 2, 8, 2] : memref<32x16xf32> into memref<16x2x8x2xf32>
    %18 = memref.transpose %17 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<16x2x8x2xf32> to memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>
    %partial_2 = memref.expand_shape %partial_1 [[0], [1, 2]] output_shape [8, 16, 2] : memref<8x32xf32> into memref<8x16x2xf32>
    %workgroup_1 = cnm.workgroup : !cnm.workgroup<1x16x8>
    %x_buffer_1 = cnm.alloc() for %workgroup_1 : !cnm.buffer<2x2xf32 on 1x16x8, level 0>
    %leaf_buffer_1 = cnm.alloc() for %workgroup_1 : !cnm.buffer<2xf32 on 1x16x8, level 0>
    %leaf_buffer_2 = cnm.alloc() for %workgroup_1 : !cnm.buffer<2x2xf32 on 1x16x8, level 0>
    %leaf_buffer_3 = cnm.alloc() for %workgroup_1 : !cnm.buffer<2xf32 on 1x16x8, level 0>
    cnm.scatter %x_4 into %x_buffer_1[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2, (d1 mod 4) * 2 + d2 mod 2)] of %workgroup_1 : memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>> into !cnm.buffer<2x2xf32 on 1x16x8, level 0>
    cnm.scatter %16 into %leaf_buffer_1[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2)] of %workgroup_1 : memref<16x2xf32> into !cnm.buffer<2xf32 on 1x16x8, level 0>
    cnm.set_zero %leaf_buffer_3 : !cnm.buffer<2xf32 on 1x16x8, level 0>
    cnm.launch %workgroup_1 ins(%x_buffer_1, %leaf_buffer_1 : !cnm.buffer<2x2xf32 on 1x16x8, level 0>, !cnm.buffer<2xf32 on 1x16x8, level 0>) outs(%leaf_buffer_2, %leaf_buffer_3 : !cnm.buffer<2x2xf32 on 1x16x8, level 0>, !cnm.buffer<2xf32 on 1x16x8, level 0>) on !cnm.workgroup<1x16x8> {
    ^bb0(%x_5: memref<2x2xf32>, %19: memref<2xf32>, %20: memref<2x2xf32>, %21: memref<2xf32>):
      %buffer_tile_1 = memref.alloca() : memref<2xf32, "scratchpad">
      memref.copy %21, %buffer_tile_1 : memref<2xf32> to memref<2xf32, "scratchpad">
      %buffer_tile_2 = memref.alloca() : memref<2x2xf32, "scratchpad">
      %buffer_tile_3 = memref.alloca() : memref<2xf32, "scratchpad">
      memref.copy %19, %buffer_tile_3 : memref<2xf32> to memref<2xf32, "scratchpad">
      %x_tile_1 = memref.alloca() : memref<2x2xf32, "scratchpad">
      memref.copy %x_5, %x_tile_1 : memref<2x2xf32> to memref<2x2xf32, "scratchpad">
      affine.parallel (%i) = (0) to (2) {
        affine.for %k_1 = 0 to 2 {
          %22 = memref.load %x_tile_1[%i, %k_1] : memref<2x2xf32, "scratchpad">
          %23 = memref.load %buffer_tile_3[%i] : memref<2xf32, "scratchpad">
          %24 = arith.subf %22, %23 : f32
          %25 = math.exp %24 : f32
          memref.store %25, %buffer_tile_2[%i, %k_1] : memref<2x2xf32, "scratchpad">
          %26 = memref.load %buffer_tile_1[%i] : memref<2xf32, "scratchpad">
          %27 = arith.addf %26, %25 : f32
          memref.store %27, %buffer_tile_1[%i] : memref<2xf32, "scratchpad">
        }
      }
      memref.copy %buffer_tile_2, %20 : memref<2x2xf32, "scratchpad"> to memref<2x2xf32>
      memref.copy %buffer_tile_1, %21 : memref<2xf32, "scratchpad"> to memref<2xf32>
    }
    cnm.gather %leaf_buffer_2[(d0, d1, d2) -> ((d1 floordiv 4) * 4 + d2 floordiv 2, (d1 mod 4) * 2 + d2 mod 2)] of %workgroup_1 into %18 : !cnm.buffer<2x2xf32 on 1x16x8, level 0> into memref<16x8x2x2xf32, strided<[32, 2, 16, 1]>>
    cnm.gather %leaf_buffer_3[(d0, d1, d2) -> ((d1 mod 4) * 2 + d2 mod 2, (d1 floordiv 4) * 4 + d2 floordiv 2)] of %workgroup_1 into %partial_2 : !cnm.buffer<2xf32 on 1x16x8, level 0> into memref<8x16x2xf32>
    cnm.free_workgroup %workgroup_1 : !cnm.workgroup<1x16x8>
    affine.for %n_2 = 0 to 8 {
      affine.for %n_3 = 0 to 32 {
        %28 = memref.load %15[%n_3] : memref<32xf32>
        %29 = memref.load %partial_1[%n_2, %n_3] : memref<8x32xf32>
        %30 = arith.addf %28, %29 : f32
        memref.store %30, %15[%n_3] : memref<32xf32>
      }
    }
    %31 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    %workgroup_2 = cnm.workgroup : !cnm.workgroup<1x32x16>
    %leaf_buffer_4 = cnm.alloc() for %workgroup_2 : !cnm.buffer<f32 on 1x32x16, level 0>
    %leaf_buffer_5 = cnm.alloc() for %workgroup_2 : !cnm.buffer<f32 on 1x32x16, level 0>
    %leaf_buffer_6 = cnm.alloc() for %workgroup_2 : !cnm.buffer<f32 on 1x32x16, level 0>
    cnm.scatter %13 into %leaf_buffer_4[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8, (d1 mod 2) * 8 + d2 mod 8)] of %workgroup_2 : memref<32x16xf32> into !cnm.buffer<f32 on 1x32x16, level 0>
    cnm.scatter %15 into %leaf_buffer_5[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8)] of %workgroup_2 : memref<32xf32> into !cnm.buffer<f32 on 1x32x16, level 0>
    cnm.launch %workgroup_2 ins(%leaf_buffer_4, %leaf_buffer_5 : !cnm.buffer<f32 on 1x32x16, level 0>, !cnm.buffer<f32 on 1x32x16, level 0>) outs(%leaf_buffer_6 : !cnm.buffer<f32 on 1x32x16, level 0>) on !cnm.workgroup<1x32x16> {
    ^bb0(%32: memref<f32>, %33: memref<f32>, %34: memref<f32>):
      %buffer_tile_4 = memref.alloca() : memref<2xf32, "scratchpad">
      %buffer_tile_5 = memref.alloca() : memref<2xf32, "scratchpad">
      %35 = memref.subview %buffer_tile_5[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %33, %35 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %buffer_tile_6 = memref.alloca() : memref<2xf32, "scratchpad">
      %36 = memref.subview %buffer_tile_6[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %32, %36 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
      %37 = affine.load %buffer_tile_6[0] : memref<2xf32, "scratchpad">
      %38 = affine.load %buffer_tile_5[0] : memref<2xf32, "scratchpad">
      %39 = arith.divf %37, %38 : f32
      affine.store %39, %buffer_tile_4[0] : memref<2xf32, "scratchpad">
      %40 = memref.subview %buffer_tile_4[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
      memref.copy %40, %34 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
    }
    cnm.gather %leaf_buffer_6[(d0, d1, d2) -> ((d1 floordiv 2) * 2 + d2 floordiv 8, (d1 mod 2) * 8 + d2 mod 8)] of %workgroup_2 into %31 : !cnm.buffer<f32 on 1x32x16, level 0> into memref<32x16xf32>
    cnm.free_workgroup %workgroup_2 : !cnm.workgroup<1x32x16>
    %41 = bufferization.to_tensor %31 restrict : memref<32x16xf32> to tensor<32x16xf32>
    func.return %41 : tensor<32x16xf32>
  }
}
