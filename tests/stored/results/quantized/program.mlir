builtin.module {
  func.func @main(%x: tensor<4x32xf32> {cnm.axes = ["c0", "c1"]}, %f: tensor<32x16xf32> {cnm.constant = "f", cnm.digest = "e7ed7d62b5d423d6", cnm.axes = ["c1", "c2"], cnm.resident}) -> tensor<4x16xf32> {
    %f_1 = bufferization.to_buffer %f : tensor<32x16xf32> to memref<32x16xf32>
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
      }
    %d = memref.alloc() {cnm.axes = ["c0", "c1"]} : memref<4x32xf32>
    cnm.compute
      ins(%q[(d0, d1) -> (d0, d1)] : memref<4x32xi8>)
      outs(%d[(d0, d1) -> (d0, d1)] : memref<4x32xf32>)
      on hierarchy<4x32>
      do (%q_2: memref<i8>, %d_1: memref<f32>) {
        %12 = memref.load %q_2[] : memref<i8>
        %13 = arith.constant 1.000000e-02 : f32
        %14 = arith.constant -128 : i8
        %15 = arith.extui %12 : i8 to i32
        %16 = arith.extui %14 : i8 to i32
        %17 = arith.subi %15, %16 : i32
        %18 = arith.sitofp %17 : i32 to f32
        %19 = arith.mulf %18, %13 : f32
        memref.store %19, %d_1[] : memref<f32>
      }
    %20 = arith.constant 0.000000e+00 : f32
    %h = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    linalg.fill ins(%20 : f32) outs(%h : memref<4x16xf32>)
    %f_2 = memref.transpose %f_1 (d0, d1) -> (d1, d0) : memref<32x16xf32> to memref<16x32xf32, strided<[1, 16]>>
    cnm.compute
      ins(%d[(d0, d1) -> (d0)] : memref<4x32xf32>,
          %f_2[(d0, d1) -> (d1)] : memref<16x32xf32, strided<[1, 16]>>)
      outs(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%d_2: memref<32xf32>, %f_3: memref<32xf32>, %h_1: memref<f32>) {
        affine.for %k = 0 to 32 {
          %21 = memref.load %d_2[%k] : memref<32xf32>
          %22 = memref.load %f_3[%k] : memref<32xf32>
          %23 = memref.load %h_1[] : memref<f32>
          %24 = arith.mulf %21, %22 : f32
          %25 = arith.addf %23, %24 : f32
          memref.store %25, %h_1[] : memref<f32>
        }
      }
    %y = memref.alloc() {cnm.axes = ["c0", "c2"]} : memref<4x16xf32>
    cnm.compute
      ins(%h[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      outs(%y[(d0, d1) -> (d0, d1)] : memref<4x16xf32>)
      on hierarchy<4x16>
      do (%h_2: memref<f32>, %y_1: memref<f32>) {
        %26 = memref.load %h_2[] : memref<f32>
        %27 = arith.constant 0.000000e+00 : f32
        %28 = arith.maximumf %26, %27 : f32
        memref.store %28, %y_1[] : memref<f32>
      }
    %29 = bufferization.to_tensor %y restrict : memref<4x16xf32> to tensor<4x16xf32>
    func.return %29 : tensor<4x16xf32>
  }
}
