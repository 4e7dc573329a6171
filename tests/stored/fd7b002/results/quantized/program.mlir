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
      } {cnm.nodes = ["q", "QuantizeLinear"], cnm.classes = ["c0", "c1"]}
    %12 = arith.constant 0 : i32
    %13 = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xi32>
    linalg.fill ins(%12 : i32) outs(%13 : memref<4x16xi32>)
    %w_2 = memref.transpose %w_1 (d0, d1) -> (d1, d0) : memref<32x16xi8> to memref<16x32xi8, strided<[1, 16]>>
    cnm.compute
      ins(%q[(d0, d1) -> (d0)] : memref<4x32xi8>,
          %w_2[(d0, d1) -> (d1)] : memref<16x32xi8, strided<[1, 16]>>)
      outs(%13[(d0, d1) -> (d0, d1)] : memref<4x16xi32>)
      on hierarchy<4x16>
      do (%q_2: memref<32xi8>, %w_3: memref<32xi8>, %14: memref<i32>) {
        affine.for %k = 0 to 32 {
          %15 = memref.load %q_2[%k] : memref<32xi8>
          %16 = memref.load %w_3[%k] : memref<32xi8>
          %17 = memref.load %14[] : memref<i32>
          %18 = arith.constant -128 : i8
          %19 = arith.extui %15 : i8 to i32
          %20 = arith.extui %18 : i8 to i32
          %21 = arith.subi %19, %20 : i32
          %22 = arith.extsi %16 : i8 to i32
          %23 = arith.muli %21, %22 : i32
          %24 = arith.addi %17, %23 : i32
          memref.store %24, %14[] : memref<i32>
        } {cnm.class = "c1"}
      } {cnm.nodes = ["h", "MatMul"], cnm.classes = ["c0", "c2"]}
    %h = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%13[(d0, d1) -> (d0, d1)] : memref<4x16xi32>,
          %c_1[(d0, d1) -> (d1)] : memref<16xf32>)
      outs(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%25: memref<i32>, %c_2: memref<f32>, %h_1: memref<f32>) {
        %26 = memref.load %25[] : memref<i32>
        %27 = memref.load %c_2[] : memref<f32>
        %28 = arith.constant 1.000000e-02 : f32
        %29 = arith.sitofp %26 : i32 to f32
        %30 = arith.mulf %28, %27 : f32
        %31 = arith.mulf %29, %30 : f32
        memref.store %31, %h_1[] : memref<f32>
      } {cnm.nodes = ["h", "MatMul"], cnm.classes = ["c0", "c2"]}
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      outs(%y[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%h_2: memref<f32>, %y_1: memref<f32>) {
        %32 = memref.load %h_2[] : memref<f32>
        %33 = arith.constant 0.000000e+00 : f32
        %34 = arith.maximumf %32, %33 : f32
        memref.store %34, %y_1[] : memref<f32>
      } {cnm.nodes = ["y", "Relu"], cnm.classes = ["c0", "c2"]}
    %35 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %35 : tensor<4x16xf32>
  }
}
