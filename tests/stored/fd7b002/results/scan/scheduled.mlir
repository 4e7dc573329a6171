builtin.module {
  func.func @running_sum(%x: memref<256xi32> {cnm.axes = ["c0"]}, %y: memref<256xi32> {cnm.axes = ["c2"]}) {
    %zero = arith.constant 0 : i32
    %sum = memref.alloc() : memref<i32>
    memref.store %zero, %sum[] : memref<i32>
    cnm.compute
      ins(%x[(d0, d1, d2) -> ()] : memref<256xi32>)
      outs(%sum[(d0, d1, d2) -> ()] : memref<i32>,
           %y[(d0, d1, d2) -> ()] : memref<256xi32>)
      on hierarchy<1x1x1>
      do (%x_1: memref<256xi32>, %sum_1: memref<i32>, %y_1: memref<256xi32>) {
        %y_tile = memref.alloca() : memref<256xi32, "scratchpad">
        %x_tile = memref.alloca() : memref<256xi32, "scratchpad">
        memref.copy %x_1, %x_tile : memref<256xi32> to memref<256xi32, "scratchpad">
        %sum_tile = memref.alloca() : memref<2xi32, "scratchpad">
        %0 = memref.subview %sum_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
        memref.copy %sum_1, %0 : memref<i32> to memref<i32, strided<[]>, "scratchpad">
        affine.for %i = 0 to 256 {
          %sum_2 = affine.load %sum_tile[0] : memref<2xi32, "scratchpad">
          %v = memref.load %x_tile[%i] : memref<256xi32, "scratchpad">
          %next = arith.addi %sum_2, %v : i32
          memref.store %next, %y_tile[%i] : memref<256xi32, "scratchpad">
          affine.store %next, %sum_tile[0] : memref<2xi32, "scratchpad">
        } {cnm.class = "c2", cnm.unroll = 32 : i64}
        %1 = memref.subview %sum_tile[0] [1] [1] : memref<2xi32, "scratchpad"> to memref<i32, strided<[]>, "scratchpad">
        memref.copy %1, %sum_1 : memref<i32, strided<[]>, "scratchpad"> to memref<i32>
        memref.copy %y_tile, %y_1 : memref<256xi32, "scratchpad"> to memref<256xi32>
      } {name = "scan0", cnm.classes = ["unit", "unit'", "unit''"]}
    func.return
  }
}
