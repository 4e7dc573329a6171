builtin.module {
  func.func @main(%x: tensor<4x32xf32> {cnm.axes = ["c0", "c1"]}, %w: tensor<32x16xi8> {cnm.constant = "w", cnm.digest = "043bc7529435a752", cnm.axes = ["c1", "c2"], cnm.resident}, %c: tensor<16xf32> {cnm.constant = "c", cnm.digest = "7792dc9596ebe559", cnm.axes = ["c2"], cnm.resident}) -> tensor<4x16xf32> {
    %c_1 = bufferization.to_buffer %c : tensor<16xf32> to memref<16xf32>
    %w_1 = bufferization.to_buffer %w : tensor<32x16xi8> to memref<32x16xi8>
    %x_1 = bufferization.to_buffer %x : tensor<4x32xf32> to memref<4x32xf32>
    %q = memref.alloc() {cnm.axes = ["c0", "c1"]} : memref<4x32xi8>
    cnm.compute
      ins(%x_1[(d0, d1) -> (d0, d1)] : memref<4x32xf32>)
      outs(%q[(d0, d1) -> (d0, d1)] : memref<4x32xi8>)
      on hierarchy<4x32>
      do (%x_2: memref<f32>, %q_1: memref<i8>) {
        %0 = memref.load %x_2[] : memref<f32>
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
        memref.store %11, %q_1[] : memref<i8>
      } {cnm.nodes = ["q", "QuantizeLinear"], cnm.classes = ["c0", "c1"], cnm.host}
    %12 = arith.constant 0 : i32
    %13 = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xi32>
    linalg.fill ins(%12 : i32) outs(%13 : memref<4x16xi32>)
    %w_2 = memref.transpose %w_1 (d0, d1) -> (d1, d0) : memref<32x16xi8> to memref<16x32xi8, strided<[1, 16]>>
    %products = memref.alloc() : memref<4x16xi32>
    %14 = arith.constant 0 : i32
    linalg.fill ins(%14 : i32) outs(%products : memref<4x16xi32>)
    %sums = memref.alloc() : memref<16xi32>
    %15 = arith.constant 0 : i32
    linalg.fill ins(%15 : i32) outs(%sums : memref<16xi32>)
    affine.for %n = 0 to 16 {
      affine.for %n_1 = 0 to 32 {
        %16 = memref.load %w_2[%n, %n_1] : memref<16x32xi8, strided<[1, 16]>>
        %17 = arith.extsi %16 : i8 to i32
        %18 = memref.load %sums[%n] : memref<16xi32>
        %19 = arith.addi %18, %17 : i32
        memref.store %19, %sums[%n] : memref<16xi32>
      }
    }
    %q_2 = memref.expand_shape %q [[0], [1, 2]] output_shape [4, 4, 8] : memref<4x32xi8> into memref<4x4x8xi8>
    %partial = memref.alloc() : memref<4x4x16xi32>
    %20 = arith.constant 0 : i32
    linalg.fill ins(%20 : i32) outs(%partial : memref<4x4x16xi32>)
    %w_3 = memref.expand_shape %w_1 [[0, 1], [2, 3]] output_shape [4, 8, 8, 2] : memref<32x16xi8> into memref<4x8x8x2xi8>
    %w_4 = memref.transpose %w_3 (d0, d1, d2, d3) -> (d0, d2, d1, d3) : memref<4x8x8x2xi8> to memref<4x8x8x2xi8, strided<[128, 2, 16, 1]>>
    %partial_1 = memref.expand_shape %partial [[0], [1], [2, 3]] output_shape [4, 4, 8, 2] : memref<4x4x16xi32> into memref<4x4x8x2xi32>
    cnm.compute
      ins(%q_2[(d0, d1, d2) -> (d1 floordiv 16, (d1 mod 2) * 2 + d2)] : memref<4x4x8xi8>,
          %w_4[(d0, d1, d2) -> ((d1 mod 2) * 2 + d2, (d1 floordiv 2) mod 8)] : memref<4x8x8x2xi8, strided<[128, 2, 16, 1]>>)
      outs(%partial_1[(d0, d1, d2) -> ((d1 mod 2) * 2 + d2, d1 floordiv 16, (d1 floordiv 2) mod 8)] : memref<4x4x8x2xi32>)
      on hierarchy<1x64x2>
      do (%q_3: memref<8xi8>, %w_5: memref<8x2xi8>, %21: memref<2xi32>) {
        %buffer_tile = memref.alloca() : memref<2xi32, "scratchpad">
        memref.copy %21, %buffer_tile : memref<2xi32> to memref<2xi32, "scratchpad">
        %w_tile = memref.alloca() : memref<8x8xi8, "scratchpad">
        %22 = memref.subview %w_tile[0, 0] [8, 2] [1, 1] : memref<8x8xi8, "scratchpad"> to memref<8x2xi8, strided<[8, 1]>, "scratchpad">
        memref.copy %w_5, %22 : memref<8x2xi8> to memref<8x2xi8, strided<[8, 1]>, "scratchpad">
        %q_tile = memref.alloca() : memref<8xi8, "scratchpad">
        memref.copy %q_3, %q_tile : memref<8xi8> to memref<8xi8, "scratchpad">
        affine.parallel (%i) = (0) to (2) {
          affine.for %k = 0 to 8 {
            %23 = memref.load %q_tile[%k] : memref<8xi8, "scratchpad">
            %24 = memref.load %w_tile[%k, %i] : memref<8x8xi8, "scratchpad">
            %25 = memref.load %buffer_tile[%i] : memref<2xi32, "scratchpad">
            %26 = arith.extui %23 : i8 to i32
            %27 = arith.extsi %24 : i8 to i32
            %28 = arith.muli %26, %27 : i32
            %29 = arith.addi %25, %28 : i32
            memref.store %29, %buffer_tile[%i] : memref<2xi32, "scratchpad">
          } {cnm.class = "c1"}
        } {cnm.class = "c2", cnm.unroll = 2 : i64}
        memref.copy %buffer_tile, %21 : memref<2xi32, "scratchpad"> to memref<2xi32>
      } {cnm.nodes = ["h", "MatMul"], cnm.classes = ["unit", "c0*c2.dpu*c1.dpu", "c1.tasklet"]}
    affine.for %n_2 = 0 to 4 {
      affine.for %n_3 = 0 to 4 {
        affine.for %n_4 = 0 to 16 {
          %30 = memref.load %products[%n_3, %n_4] : memref<4x16xi32>
          %31 = memref.load %partial[%n_2, %n_3, %n_4] : memref<4x4x16xi32>
          %32 = arith.addi %30, %31 : i32
          memref.store %32, %products[%n_3, %n_4] : memref<4x16xi32>
        }
      }
    }
    affine.for %n_5 = 0 to 4 {
      affine.for %n_6 = 0 to 16 {
        %33 = memref.load %products[%n_5, %n_6] : memref<4x16xi32>
        %34 = memref.load %sums[%n_6] : memref<16xi32>
        %35 = arith.constant -128 : i8
        %36 = arith.extui %35 : i8 to i32
        %37 = arith.muli %34, %36 : i32
        %38 = arith.subi %33, %37 : i32
        %39 = memref.load %13[%n_5, %n_6] : memref<4x16xi32>
        %40 = arith.addi %39, %38 : i32
        memref.store %40, %13[%n_5, %n_6] : memref<4x16xi32>
      }
    }
    %h = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%13[(d0, d1) -> (d0, d1)] : memref<4x16xi32>,
          %c_1[(d0, d1) -> (d1)] : memref<16xf32>)
      outs(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%41: memref<i32>, %c_2: memref<f32>, %h_1: memref<f32>) {
        %42 = memref.load %41[] : memref<i32>
        %43 = memref.load %c_2[] : memref<f32>
        %44 = arith.constant 1.000000e-02 : f32
        %45 = arith.sitofp %42 : i32 to f32
        %46 = arith.mulf %44, %43 : f32
        %47 = arith.mulf %45, %46 : f32
        memref.store %47, %h_1[] : memref<f32>
      } {cnm.nodes = ["h", "MatMul"], cnm.classes = ["c0", "c2"], cnm.host}
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      outs(%y[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%h_2: memref<f32>, %y_1: memref<f32>) {
        %48 = memref.load %h_2[] : memref<f32>
        %49 = arith.constant 0.000000e+00 : f32
        %50 = arith.maximumf %48, %49 : f32
        memref.store %50, %y_1[] : memref<f32>
      } {cnm.nodes = ["y", "Relu"], cnm.classes = ["c0", "c2"], cnm.host}
    %51 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %51 : tensor<4x16xf32>
  }
}
