builtin.module {
  func.func @main(%arg0: tensor<64x32xi32> {cnm.axes = ["i", "k"]}, %arg1: tensor<32xi32> {cnm.axes = ["k"]}) -> tensor<64xi32> {
    %arg1_1 = bufferization.to_buffer %arg1 : tensor<32xi32> to memref<32xi32>
    %arg0_1 = bufferization.to_buffer %arg0 : tensor<64x32xi32> to memref<64x32xi32>
    %0 = arith.constant 0 : i32
    %result = memref.alloc() {cnm.axes = ["i"]} : memref<64xi32>
    linalg.fill ins(%0 : i32) outs(%result : memref<64xi32>)
    cnm.compute
      ins(%arg0_1[(d0) -> (d0)] : memref<64x32xi32>,
          %arg1_1[(d0) -> ()] : memref<32xi32>)
      outs(%result[(d0) -> (d0)] : memref<64xi32>)
      on hierarchy<64>
      do (%arg0_2: memref<32xi32>, %arg1_2: memref<32xi32>, %result_1: memref<i32>) {
        affine.for %k = 0 to 32 {
          %1 = memref.load %arg0_2[%k] : memref<32xi32>
          %2 = memref.load %arg1_2[%k] : memref<32xi32>
          %3 = memref.load %result_1[] : memref<i32>
          %4 = arith.muli %1, %2 : i32
          %5 = arith.addi %3, %4 : i32
          memref.store %5, %result_1[] : memref<i32>
        }
      }
    %6 = bufferization.to_tensor %result restrict : memref<64xi32> to tensor<64xi32>
    func.return %6 : tensor<64xi32>
  }
}
