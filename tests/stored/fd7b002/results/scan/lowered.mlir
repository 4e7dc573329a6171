builtin.module {
  func.func @running_sum(%x: memref<256xi32> {cnm.axes = ["c0"]}, %y: memref<256xi32> {cnm.axes = ["c2"]}) {
    %zero = arith.constant 0 : i32
    %sum = memref.alloc() : memref<i32>
    memref.store %zero, %sum[] : memref<i32>
    %workgroup = cnm.workgroup : !cnm.workgroup<1x1x1>
    %x_buffer = cnm.alloc() for %workgroup : !cnm.buffer<256xi32 on 1x1x1, level 0>
    %sum_buffer = cnm.alloc() for %workgroup : !cnm.buffer<i32 on 1x1x1, level 0>
    %y_buffer = cnm.alloc() for %workgroup : !cnm.buffer<256xi32 on 1x1x1, level 0>
    cnm.scatter %x into %x_buffer[(d0, d1, d2) -> ()] of %workgroup : memref<256xi32> into !cnm.buffer<256xi32 on 1x1x1, level 0>
    cnm.scatter %sum into %sum_buffer[(d0, d1, d2) -> ()] of %workgroup : memref<i32> into !cnm.buffer<i32 on 1x1x1, level 0>
    cnm.launch %workgroup ins(%x_buffer : !cnm.buffer<256xi32 on 1x1x1, level 0>) outs(%sum_buffer, %y_buffer : !cnm.buffer<i32 on 1x1x1, level 0>, !cnm.buffer<256xi32 on 1x1x1, level 0>) on !cnm.workgroup<1x1x1> {
    ^bb0(%x_1: memref<256xi32>, %sum_1: memref<i32>, %y_1: memref<256xi32>):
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
    }
    cnm.gather %sum_buffer[(d0, d1, d2) -> ()] of %workgroup into %sum : !cnm.buffer<i32 on 1x1x1, level 0> into memref<i32>
    cnm.gather %y_buffer[(d0, d1, d2) -> ()] of %workgroup into %y : !cnm.buffer<256xi32 on 1x1x1, level 0> into memref<256xi32>
    cnm.free_workgroup %workgroup : !cnm.workgroup<1x1x1>
    func.return
  }
}
