builtin.module {
  func.func @masked_sum(%mask: tensor<16x8xi1> {cnm.axes = ["c0", "c1"]}, %x: tensor<8xi8> {cnm.axes = ["c1"]}) -> tensor<16xi32> {
    %x_1 = bufferization.to_buffer %x : tensor<8xi8> to memref<8xi8>
    %mask_1 = bufferization.to_buffer %mask : tensor<16x8xi1> to memref<16x8xi1>
    %0 = arith.constant 0 : i32
    %y = memref.alloc() {cnm.axes = ["c0"], cnm.range = array<i64: -1024, 1016>} : memref<16xi32>
    linalg.fill ins(%0 : i32) outs(%y : memref<16xi32>)
    cnm.compute
      ins(%mask_1[(d0) -> (d0)] : memref<16x8xi1>,
          %x_1[(d0) -> ()] : memref<8xi8>)
      outs(%y[(d0) -> (d0)] : memref<16xi32>)
      on hierarchy<16>
      do (%mask_2: memref<8xi1>, %x_2: memref<8xi8>, %y_1: memref<i32>) {
        affine.for %k = 0 to 8 {
          %1 = memref.load %mask_2[%k] : memref<8xi1>
          %2 = memref.load %x_2[%k] : memref<8xi8>
          %3 = memref.load %y_1[] : memref<i32>
          %4 = arith.extui %1 : i1 to i32
          %5 = arith.extsi %2 : i8 to i32
          %6 = arith.muli %4, %5 : i32
          %7 = arith.addi %3, %6 : i32
          memref.store %7, %y_1[] : memref<i32>
        } {cnm.class = "c1"}
      } {cnm.classes = ["c0"]}
    %8 = bufferization.to_tensor %y restrict : memref<16xi32> to tensor<16xi32>
    func.return %8 : tensor<16xi32>
  }
}
