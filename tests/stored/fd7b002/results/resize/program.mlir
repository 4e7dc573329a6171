builtin.module {
  func.func @main(%x: tensor<1x1x1x640xf32> {cnm.axes = ["c0", "c1", "c2", "c3"]}, %nearest: tensor<512xi64> {cnm.constant = "nearest", cnm.digest = "83f1e77bf7bc3e4f", cnm.range = array<i64: 0, 638>, cnm.axes = ["c4"], cnm.resident}) -> tensor<1x1x1x512xf32> {
    %x_1 = bufferization.to_buffer %x : tensor<1x1x1x640xf32> to memref<1x1x1x640xf32>
    %nearest_1 = bufferization.to_buffer %nearest : tensor<512xi64> to memref<512xi64>
    %r = memref.alloc() {cnm.axes = ["c0", "c1", "c2", "c4"]} : memref<1x1x1x512xf32>
    %r_1 = memref.collapse_shape %r [[0, 1, 2, 3]] : memref<1x1x1x512xf32> into memref<512xf32>
    cnm.compute
      ins(%x_1[(d0, d1, d2, d3) -> ()] : memref<1x1x1x640xf32>,
          %nearest_1[(d0, d1, d2, d3) -> (d3)] : memref<512xi64>)
      outs(%r_1[(d0, d1, d2, d3) -> (d3)] : memref<512xf32>)
      on hierarchy<1x1x1x512>
      do (%x_2: memref<1x1x1x640xf32>, %nearest_2: memref<i64>, %r_2: memref<f32>) {
        %0 = memref.load %nearest_2[] : memref<i64>
        %1 = arith.constant 0 : index
        %2 = arith.constant 0 : index
        %3 = arith.constant 0 : index
        %4 = arith.index_cast %0 : i64 to index
        %5 = memref.load %x_2[%1, %2, %3, %4] : memref<1x1x1x640xf32>
        memref.store %5, %r_2[] : memref<f32>
      } {cnm.nodes = ["r", "Resize"], cnm.classes = ["c0", "c1", "c2", "c4"]}
    %y = memref.alloc() {cnm.axes = ["c0", "c1", "c2", "c4"]} : memref<1x1x1x512xf32>
    %r_3 = memref.collapse_shape %r [[0, 1, 2, 3]] : memref<1x1x1x512xf32> into memref<512xf32>
    %y_1 = memref.collapse_shape %y [[0, 1, 2, 3]] : memref<1x1x1x512xf32> into memref<512xf32>
    cnm.compute
      ins(%r_3[(d0, d1, d2, d3) -> (d3)] : memref<512xf32>)
      outs(%y_1[(d0, d1, d2, d3) -> (d3)] : memref<512xf32>)
      on hierarchy<1x1x1x512>
      do (%r_4: memref<f32>, %y_2: memref<f32>) {
        %6 = memref.load %r_4[] : memref<f32>
        %7 = arith.constant 0.000000e+00 : f32
        %8 = arith.maximumf %6, %7 : f32
        memref.store %8, %y_2[] : memref<f32>
      } {cnm.nodes = ["y", "Relu"], cnm.classes = ["c0", "c1", "c2", "c4"]}
    %9 = bufferization.to_tensor %y restrict : memref<1x1x1x512xf32> to tensor<1x1x1x512xf32>
    func.return %9 : tensor<1x1x1x512xf32>
  }
}
