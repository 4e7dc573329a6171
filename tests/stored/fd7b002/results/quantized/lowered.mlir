builtin.module {
  func.func @main(%x: tensor<4x32xf32> {cnm.axes = ["c0", "c1"]}, %w: tensor<32x16xi8> {cnm.constant = "w", cnm.digest = "043bc7529435a752", cnm.axes = ["c1", "c2"], cnm.resident}, %c: tensor<16xf32> {cnm.constant = "c", cnm.digest = "7792dc9596ebe559", cnm.axes = ["c2"], cnm.resident}) -> tensor<4x16xf32> {
    %c_1 = bufferization.to_buffer %c : tensor<16xf32> to memref<16xf32>
    %w_1 = bufferization.to_buffer %w : tensor<32x16xi8> to memref<32x16xi8>
    %x_1 = bufferization.to_buffer %x : tensor<4x32xf32> to memref<4x32xf32>
    %q = memref.alloc() {cnm.axes = ["c0", "c1"]} : memref<4x32xi8>
    affine.parallel (%i) = (0) to (4) {
      affine.parallel (%i_1) = (0) to (32) {
        %0 = memref.load %x_1[%i, %i_1] : memref<4x32xf32>
        %1 = arith.constant 1.000000e-02 : f32
        %2 = arith.constant -128 : i8
        %3 = arith.divf %0, %1 : f32
        %4 = math.roundeven %3 : f32
        %5 = arith.uitofp %2 : i8 to f32
        %6 = arith.addf %4, %5 : f32
        %7 = arith.constant 0.000000e+00 : f32
        %8 = arith.maximumf %6, %7 : f32
        %9 = arith.constant 2.550000e+02 : f32
        %10 = arith.minimumf %8, %9 : f32
        %11 = arith.fptoui %10 : f32 to i8
        memref.store %11, %q[%i, %i_1] : memref<4x32xi8>
      } {cnm.class = "c1"}
    } {cnm.class = "c0", cnm.host = "op0", cnm.nodes = ["q", "QuantizeLinear"]}
    %12 = arith.constant 0 : i32
    %13 = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xi32>
    linalg.fill ins(%12 : i32) outs(%13 : memref<4x16xi32>)
    %w_2 = memref.transpose %w_1 (d0, d1) -> (d1, d0) : memref<32x16xi8> to memref<16x32xi8, strided<[1, 16]>>
    %products = memref.alloc() : memref<4x16xi32>
    %14 = arith.constant 0 : i32
    linalg.fill ins(%14 : i32) outs(%products : memref<4x16xi32>)
    %sums = memref.alloc() : memref<16xi32>
    %15 = arith.constant 0 : i32
    linalg.fill {cnm.setup} ins(%15 : i32) outs(%sums : memref<16xi32>)
    affine.for %n = 0 to 16 {
      affine.for %n_1 = 0 to 32 {
        %16 = memref.load %w_2[%n, %n_1] : memref<16x32xi8, strided<[1, 16]>>
        %17 = arith.extsi %16 : i8 to i32
        %18 = memref.load %sums[%n] : memref<16xi32>
        %19 = arith.addi %18, %17 : i32
        memref.store %19, %sums[%n] : memref<16xi32>
      }
    } {cnm.setup}
    %q_1 = memref.expand_shape %q [[0], [1, 2]] output_shape [4, 4, 8] : memref<4x32xi8> into memref<4x4x8xi8>
    %partial = memref.alloc() : memref<4x4x16xi32>
    %w_3 = memref.expand_shape %w_1 [[0, 1], [2, 3]] output_shape [4, 8, 8, 2] : memref<32x16xi8> into memref<4x8x8x2xi8>
    %w_4 = memref.transpose %w_3 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<4x8x8x2xi8> to memref<4x8x8x2xi8, strided<[128, 2, 16, 1]>>
    %partial_1 = memref.expand_shape %partial [[0], [1], [2, 3]] output_shape [4, 4, 8, 2] : memref<4x4x16xi32> into memref<4x4x8x2xi32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x64x2>
    %q_buffer = cnm.alloc() for %workgroup : !cnm.buffer<8xi8 on 1x64x2, level 0>
    %w_buffer = cnm.alloc() for %workgroup : !cnm.buffer<8x2xi8 on 1x64x2, level 0>
    %leaf_buffer = cnm.alloc() for %workgroup : !cnm.buffer<2xi32 on 1x64x2, level 0>
    cnm.scatter %q_1 into %q_buffer[(d0, d1, d2) -> (d1 floordiv 16, (d1 mod 2) * 2 + d2)] of %workgroup : memref<4x4x8xi8> into !cnm.buffer<8xi8 on 1x64x2, level 0>
    cnm.scatter %w_4 into %w_buffer[(d0, d1, d2) -> ((d1 mod 2) * 2 + d2, (d1 floordiv 2) mod 8)] of %workgroup {cnm.setup} : memref<4x8x8x2xi8, strided<[128, 2, 16, 1]>> into !cnm.buffer<8x2xi8 on 1x64x2, level 0>
    cnm.set_zero %leaf_buffer : !cnm.buffer<2xi32 on 1x64x2, level 0>
    cnm.launch %workgroup ins(%q_buffer, %w_buffer : !cnm.buffer<8xi8 on 1x64x2, level 0>, !cnm.buffer<8x2xi8 on 1x64x2, level 0>) outs(%leaf_buffer : !cnm.buffer<2xi32 on 1x64x2, level 0>) on !cnm.workgroup<1x64x2> {
    ^bb0(%q_2: memref<8xi8>, %w_5: memref<8x2xi8>, %20: memref<2xi32>):
      %buffer_tile = memref.alloca() : memref<2xi32, "scratchpad">
      memref.copy %20, %buffer_tile : memref<2xi32> to memref<2xi32, "scratchpad">
      %w_tile = memref.alloca() : memref<8x8xi8, "scratchpad">
      %21 = memref.subview %w_tile[0, 0] [8, 2] [1, 1] : memref<8x8xi8, "scratchpad"> to memref<8x2xi8, strided<[8, 1]>, "scratchpad">
      memref.copy %w_5, %21 : memref<8x2xi8> to memref<8x2xi8, strided<[8, 1]>, "scratchpad">
      %q_tile = memref.alloca() : memref<8xi8, "scratchpad">
      memref.copy %q_2, %q_tile : memref<8xi8> to memref<8xi8, "scratchpad">
      affine.parallel (%i_2) = (0) to (2) {
        affine.for %k = 0 to 8 {
          %22 = memref.load %q_tile[%k] : memref<8xi8, "scratchpad">
          %23 = memref.load %w_tile[%k, %i_2] : memref<8x8xi8, "scratchpad">
          %24 = memref.load %buffer_tile[%i_2] : memref<2xi32, "scratchpad">
          %25 = arith.extui %22 : i8 to i32
          %26 = arith.extsi %23 : i8 to i32
          %27 = arith.muli %25, %26 : i32
          %28 = arith.addi %24, %27 : i32
          memref.store %28, %buffer_tile[%i_2] : memref<2xi32, "scratchpad">
        } {cnm.class = "c1"}
      } {cnm.class = "c2", cnm.unroll = 2 : i64}
      memref.copy %buffer_tile, %20 : memref<2xi32, "scratchpad"> to memref<2xi32>
    } {cnm.nodes = ["h", "MatMul"]}
    cnm.gather %leaf_buffer[(d0, d1, d2) -> ((d1 mod 2) * 2 + d2, d1 floordiv 16, (d1 floordiv 2) mod 8)] of %workgroup into %partial_1 : !cnm.buffer<2xi32 on 1x64x2, level 0> into memref<4x4x8x2xi32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x64x2>
    affine.for %n_2 = 0 to 4 {
      affine.for %n_3 = 0 to 4 {
        affine.for %n_4 = 0 to 16 {
          %29 = memref.load %products[%n_3, %n_4] : memref<4x16xi32>
          %30 = memref.load %partial[%n_2, %n_3, %n_4] : memref<4x4x16xi32>
          %31 = arith.addi %29, %30 : i32
          memref.store %31, %products[%n_3, %n_4] : memref<4x16xi32>
        }
      }
    }
    affine.for %n_5 = 0 to 4 {
      affine.for %n_6 = 0 to 16 {
        %32 = memref.load %products[%n_5, %n_6] : memref<4x16xi32>
        %33 = memref.load %sums[%n_6] : memref<16xi32>
        %34 = arith.constant -128 : i8
        %35 = arith.extui %34 : i8 to i32
        %36 = arith.muli %33, %35 : i32
        %37 = arith.subi %32, %36 : i32
        %38 = memref.load %13[%n_5, %n_6] : memref<4x16xi32>
        %39 = arith.addi %38, %37 : i32
        memref.store %39, %13[%n_5, %n_6] : memref<4x16xi32>
      }
    }
    %h = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    affine.parallel (%i_3) = (0) to (4) {
      affine.parallel (%i_4) = (0) to (16) {
        %40 = memref.load %13[%i_3, %i_4] : memref<4x16xi32>
        %41 = memref.load %c_1[%i_4] : memref<16xf32>
        %42 = arith.constant 1.000000e-02 : f32
        %43 = arith.sitofp %40 : i32 to f32
        %44 = arith.mulf %42, %41 : f32
        %45 = arith.mulf %43, %44 : f32
        memref.store %45, %h[%i_3, %i_4] : memref<4x16xf32>
      } {cnm.class = "c2"}
    } {cnm.class = "c0", cnm.host = "op2", cnm.nodes = ["h", "MatMul"]}
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    affine.parallel (%i_5) = (0) to (4) {
      affine.parallel (%i_6) = (0) to (16) {
        %46 = memref.load %h[%i_5, %i_6] : memref<4x16xf32>
        %47 = arith.constant 0.000000e+00 : f32
        %48 = arith.maximumf %46, %47 : f32
        memref.store %48, %y[%i_5, %i_6] : memref<4x16xf32>
      } {cnm.class = "c2"}
    } {cnm.class = "c0", cnm.host = "op3", cnm.nodes = ["y", "Relu"]}
    %49 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %49 : tensor<4x16xf32>
  }
}
