// PrIM's image histogram: pixels of 12 bits, counted in 256 bins.

func.func @histogram(%image: tensor<?xi32>) -> tensor<256xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %dropped_bits = arith.constant 4 : i32
  %none = arith.constant dense<0> : tensor<256xi32>
  %pixels = tensor.dim %image, %c0 : tensor<?xi32>
  %counts = scf.for %p = %c0 to %pixels step %c1 iter_args(%so_far = %none) -> tensor<256xi32> {
    %pixel = tensor.extract %image[%p] : tensor<?xi32>
    %coarse = arith.shrui %pixel, %dropped_bits : i32
    %bin = arith.index_cast %coarse : i32 to index
    %old = tensor.extract %so_far[%bin] : tensor<256xi32>
    %new = arith.addi %old, %one : i32
    %next = tensor.insert %new into %so_far[%bin] : tensor<256xi32>
    scf.yield %next : tensor<256xi32>
  }
  return %counts : tensor<256xi32>
}
