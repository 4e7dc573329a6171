builtin.module {
  func.func @main(%x: tensor<32x16xf32> {cnm.axes = ["i", "j"]}) -> tensor<32x16xf32> {
    %x_1 = bufferization.to_buffer %x : tensor<32x16xf32> to memref<32x16xf32>
    %0 = arith.constant 0xff800000 : f32
    %1 = memref.alloc() {cnm.axes = ["i"]} : memref<32xf32>
    linalg.fill ins(%0 : f32) outs(%1 : memref<32xf32>)
    cnm.compute
      ins(%x_1[(d0) -> (d0)] : memref<32x16xf32>)
      outs(%1[(d0) -> (d0)] : memref<32xf32>)
      on hierarchy<32>
      do (%x_2: memref<16xf32>, %2: memref<f32>) {
        affine.for %k = 0 to 16 {
          %3 = memref.load %x_2[%k] : memref<16xf32>
          %4 = memref.load %2[] : memref<f32>
          %5 = arith.maximumf %4, %3 : f32
          memref.store %5, %2[] : memref<f32>
        }
      }
    %6 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    cnm.compute
      ins(%x_1[(d0, d1) -> (d0, d1)] : memref<32x16xf32>,
          %1[(d0, d1) -> (d0)] : memref<32xf32>)
      outs(%6[(d0, d1) -> (d0, d1)] : memref<32x16xf32>)
      on hierarchy<32x16>
      do (%x_3: memref<f32>, %7: memref<f32>, %8: memref<f32>) {
        %9 = memref.load %x_3[] : memref<f32>
        %10 = memref.load %7[] : memref<f32>
        %11 = arith.subf %9, %10 : f32
        memref.store %11, %8[] : memref<f32>
      }
    %12 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    cnm.compute
      ins(%6[(d0, d1) -> (d0, d1)] : memref<32x16xf32>)
      outs(%12[(d0, d1) -> (d0, d1)] : memref<32x16xf32>)
      on hierarchy<32x16>
      do (%13: memref<f32>, %14: memref<f32>) {
        %15 = memref.load %13[] : memref<f32>
        %16 = math.exp %15 : f32
        memref.store %16, %14[] : memref<f32>
      }
    %17 = arith.constant 0.000000e+00 : f32
    %18 = memref.alloc() {cnm.axes = ["i"]} : memref<32xf32>
    linalg.fill ins(%17 : f32) outs(%18 : memref<32xf32>)
    cnm.compute
      ins(%12[(d0) -> (d0)] : memref<32x16xf32>)
      outs(%18[(d0) -> (d0)] : memref<32xf32>)
      on hierarchy<32>
      do (%19: memref<16xf32>, %20: memref<f32>) {
        affine.for %k_1 = 0 to 16 {
          %21 = memref.load %19[%k_1] : memref<16xf32>
          %22 = memref.load %20[] : memref<f32>
          %23 = arith.addf %22, %21 : f32
          memref.store %23, %20[] : memref<f32>
        }
      }
    %24 = memref.alloc() {cnm.axes = ["i", "j"]} : memref<32x16xf32>
    cnm.compute
      ins(%12[(d0, d1) -> (d0, d1)] : memref<32x16xf32>,
          %18[(d0, d1) -> (d0)] : memref<32xf32>)
      outs(%24[(d0, d1) -> (d0, d1)] : memref<32x16xf32>)
      on hierarchy<32x16>
      do (%25: memref<f32>, %26: memref<f32>, %27: memref<f32>) {
        %28 = memref.load %25[] : memref<f32>
        %29 = memref.load %26[] : memref<f32>
        %30 = arith.divf %28, %29 : f32
        memref.store %30, %27[] : memref<f32>
      }
    %31 = bufferization.to_tensor %24 restrict : memref<32x16xf32> to tensor<32x16xf32>
    func.return %31 : tensor<32x16xf32>
  }
}
