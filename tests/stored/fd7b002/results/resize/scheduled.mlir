builtin.module {
  func.func @main(%x: tensor<1x1x1x640xf32> {cnm.axes = ["c0", "c1", "c2", "c3"]}, %nearest: tensor<512xi64> {cnm.constant = "nearest", cnm.digest = "83f1e77bf7bc3e4f", cnm.range = array<i64: 0, 638>, cnm.axes = ["c4"], cnm.resident}) -> tensor<1x1x1x512xf32> {
    %x_1 = bufferization.to_buffer %x : tensor<1x1x1x640xf32> to memref<1x1x1x640xf32>
    %nearest_1 = bufferization.to_buffer %nearest : tensor<512xi64> to memref<512xi64>
    %nearest_2 = memref.alloc() {cnm.axes = ["c4"]} : memref<512xi16>
    affine.for %n = 0 to 512 {
      %0 = memref.load %nearest_1[%n] : memref<512xi64>
      %1 = arith.trunci %0 : i64 to i16
      memref.store %1, %nearest_2[%n] : memref<512xi16>
    }
    %y = memref.alloc() {cnm.axes = ["c0", "c1", "c2", "c4"]} : memref<1x1x1x512xf32>
    %y_1 = memref.collapse_shape %y [[0, 1, 2, 3]] : memref<1x1x1x512xf32> into memref<512xf32>
    %padded = memref.alloc() {cnm.unpadded = array<i64: 512>} : memref<516xi16>
    affine.for %n_1 = 0 to 512 {
      %2 = memref.load %nearest_2[%n_1] : memref<512xi16>
      memref.store %2, %padded[%n_1] : memref<516xi16>
    }
    affine.for %n_2 = 0 to 4 {
      %3 = affine.load %nearest_2[511] : memref<512xi16>
      affine.store %3, %padded[%n_2 + 512] : memref<516xi16>
    }
    %padded_1 = memref.alloc() {cnm.unpadded = array<i64: 512>} : memref<516xf32>
    %padded_2 = memref.expand_shape %padded [[0, 1]] output_shape [258, 2] : memref<516xi16> into memref<258x2xi16>
    %padded_3 = memref.expand_shape %padded_1 [[0, 1]] output_shape [258, 2] : memref<516xf32> into memref<258x2xf32>
    cnm.compute
      ins(%x_1[(d0, d1, d2) -> ()] : memref<1x1x1x640xf32>,
          %padded_2[(d0, d1, d2) -> (d1 * 6 + d2)] : memref<258x2xi16>)
      outs(%padded_3[(d0, d1, d2) -> (d1 * 6 + d2)] : memref<258x2xf32>)
      on hierarchy<1x43x6>
      do (%x_2: memref<1x1x1x640xf32>, %nearest_3: memref<2xi16>, %y_2: memref<2xf32>) {
        %y_tile = memref.alloca() : memref<2xf32, "scratchpad">
        %x_tile = memref.alloca() {cnm.shared} : memref<640xf32, "scratchpad">
        %4 = memref.subview %x_2[0, 0, 0, 0] [1, 1, 1, 640] [1, 1, 1, 1] : memref<1x1x1x640xf32> to memref<640xf32, strided<[1]>>
        memref.copy %4, %x_tile : memref<640xf32, strided<[1]>> to memref<640xf32, "scratchpad">
        %nearest_tile = memref.alloca() : memref<4xi16, "scratchpad">
        %5 = memref.subview %nearest_tile[0] [2] [1] : memref<4xi16, "scratchpad"> to memref<2xi16, strided<[1]>, "scratchpad">
        memref.copy %nearest_3, %5 : memref<2xi16> to memref<2xi16, strided<[1]>, "scratchpad">
        affine.parallel (%i) = (0) to (2) {
          %6 = memref.load %nearest_tile[%i] : memref<4xi16, "scratchpad">
          %7 = arith.extsi %6 : i16 to i64
          %8 = arith.index_cast %7 : i64 to index
          %9 = memref.load %x_tile[%8] : memref<640xf32, "scratchpad">
          %10 = arith.constant 0.000000e+00 : f32
          %11 = arith.maximumf %9, %10 : f32
          memref.store %11, %y_tile[%i] : memref<2xf32, "scratchpad">
        } {cnm.class = "c4"}
        memref.copy %y_tile, %y_2 : memref<2xf32, "scratchpad"> to memref<2xf32>
      } {cnm.classes = ["unit", "c4.dpu", "c4.tasklet"], name = "op1", cnm.nodes = ["r", "Resize", "y", "Relu"], levels = array<i64: 1, 0, 0>}
    affine.for %n_3 = 0 to 512 {
      %12 = memref.load %padded_1[%n_3] : memref<516xf32>
      memref.store %12, %y_1[%n_3] : memref<512xf32>
    }
    %13 = bufferization.to_tensor %y restrict : memref<1x1x1x512xf32> to tensor<1x1x1x512xf32>
    func.return %13 : tensor<1x1x1x512xf32>
  }
}
