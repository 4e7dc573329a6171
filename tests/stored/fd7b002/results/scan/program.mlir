builtin.module {
  func.func @running_sum(%x: memref<256xi32> {cnm.axes = ["c0"]}, %y: memref<256xi32> {cnm.axes = ["c2"]}) {
    %zero = arith.constant 0 : i32
    %sum = memref.alloc() : memref<i32>
    memref.store %zero, %sum[] : memref<i32>
    cnm.compute
      ins(%x[() -> ()] : memref<256xi32>)
      outs(%sum[() -> ()] : memref<i32>,
           %y[() -> ()] : memref<256xi32>)
      on hierarchy<>
      do (%x_1: memref<256xi32>, %sum_1: memref<i32>, %y_1: memref<256xi32>) {
        affine.for %i = 0 to 256 {
          %sum_2 = memref.load %sum_1[] : memref<i32>
          %v = memref.load %x_1[%i] : memref<256xi32>
          %next = arith.addi %sum_2, %v : i32
          memref.store %next, %y_1[%i] : memref<256xi32>
          memref.store %next, %sum_1[] : memref<i32>
        } {cnm.class = "c2"}
      } {name = "scan0"}
    func.return
  }
}
