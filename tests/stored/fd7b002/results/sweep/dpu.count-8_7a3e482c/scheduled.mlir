builtin.module {
  func.func @main(%x: tensor<4x32xf32> {cnm.axes = ["c0", "c1"]}, %w: tensor<32x16xi8> {cnm.constant = "w", cnm.digest = "043bc7529435a752", cnm.axes = ["c1", "c2"], cnm.resident}, %c: tensor<16xf32> {cnm.constant = "c", cnm.digest = "7792dc9596ebe559", cnm.axes = ["c2"], cnm.resident}) -> tensor<4x16xf32> {
    %c_1 = bufferization.to_buffer %c : tensor<16xf32> to memref<16xf32>
    %w_1 = bufferization.to_buffer %w : tensor<32x16xi8> to memref<32x16xi8>
    %x_1 = bufferization.to_buffer %x : tensor<4x32xf32> to memref<4x32xf32>
    %q = memref.alloc() {cnm.axes = ["c0", "c1"]} : memref<4x32xi8>
    cnm.compute
      ins(%x_1[(d0, d1, d2) -> (d1 floordiv 2, (d1 mod 2) * 16 + d2)] : memref<4x32xf32>)
      outs(%q[(d0, d1, d2) -> (d1 floordiv 2, (d1 mod 2) * 16 + d2)] : memref<4x32xi8>)
      on hierarchy<1x8x16>
      do (%x_2: memref<f32>, %q_1: memref<i8>) {
        %q_tile = memref.alloca() : memref<8xi8, "scratchpad">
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
        affine.store %12, %q_tile[0] : memref<8xi8, "scratchpad">
        %13 = memref.subview %q_tile[0] [1] [1] : memref<8xi8, "scratchpad"> to memref<i8, strided<[]>, "scratchpad">
        memref.copy %13, %q_1 : memref<i8, strided<[]>, "scratchpad"> to memref<i8>
      } {cnm.nodes = ["q", "QuantizeLinear"], cnm.classes = ["unit", "c0*c1.dpu", "c1"], name = "op0"}
    %w_2 = memref.transpose %w_1 (d0, d1) -> (d1, d0) : memref<32x16xi8> to memref<16x32xi8, strided<[1, 16]>>
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%q[(d0, d1, d2) -> (d2 floordiv 2)] : memref<4x32xi8>,
          %w_2[(d0, d1, d2) -> (d1 * 2 + d2 mod 2)] : memref<16x32xi8, strided<[1, 16]>>,
          %c_1[(d0, d1, d2) -> (d1 * 2 + d2 mod 2)] : memref<16xf32>)
      outs(%y[(d0, d1, d2) -> (d2 floordiv 2, d1 * 2 + d2 mod 2)] : memref<4x16xf32>)
      on hierarchy<1x8x8>
      do (%q_2: memref<32xi8>, %w_3: memref<32xi8>, %c_2: memref<f32>, %y_1: memref<f32>) {
        %y_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %c_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %14 = memref.subview %c_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %c_2, %14 : memref<f32> to memref<f32, strided<[]>, "scratchpad">
        %w_tile = memref.alloca() : memref<32xi8, "scratchpad">
        memref.copy %w_3, %w_tile : memref<32xi8> to memref<32xi8, "scratchpad">
        %q_tile_1 = memref.alloca() : memref<32xi8, "scratchpad">
        memref.copy %q_2, %q_tile_1 : memref<32xi8> to memref<32xi8, "scratchpad">
        %15 = memref.alloca() : memref<i32>
        %16 = arith.constant 0 : i32
        memref.store %16, %15[] : memref<i32>
        affine.for %k = 0 to 32 {
          %17 = memref.load %q_tile_1[%k] : memref<32xi8, "scratchpad">
          %18 = memref.load %w_tile[%k] : memref<32xi8, "scratchpad">
          %19 = memref.load %15[] : memref<i32>
          %20 = arith.constant -128 : i8
          %21 = arith.extui %17 : i8 to i32
          %22 = arith.extui %20 : i8 to i32
          %23 = arith.subi %21, %22 : i32
          %24 = arith.extsi %18 : i8 to i32
          %25 = arith.muli %23, %24 : i32
          %26 = arith.addi %19, %25 : i32
          memref.store %26, %15[] : memref<i32>
        } {cnm.class = "c1", cnm.unroll = 8 : i64}
        %27 = memref.load %15[] : memref<i32>
        %28 = affine.load %c_tile[0] : memref<2xf32, "scratchpad">
        %29 = arith.constant 1.000000e-02 : f32
        %30 = arith.sitofp %27 : i32 to f32
        %31 = arith.mulf %29, %28 : f32
        %32 = arith.mulf %30, %31 : f32
        %33 = arith.constant 0.000000e+00 : f32
        %34 = arith.maximumf %32, %33 : f32
        affine.store %34, %y_tile[0] : memref<2xf32, "scratchpad">
        %35 = memref.subview %y_tile[0] [1] [1] : memref<2xf32, "scratchpad"> to memref<f32, strided<[]>, "scratchpad">
        memref.copy %35, %y_1 : memref<f32, strided<[]>, "scratchpad"> to memref<f32>
      } {cnm.classes = ["unit", "c2.dpu", "c0*c2"], name = "op3", cnm.nodes = ["h", "MatMul", "y", "Relu"]}
    %36 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %36 : tensor<4x16xf32>
  }
}
