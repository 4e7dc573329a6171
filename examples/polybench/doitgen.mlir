// A[r, q] = A[r, q] C4, by way of the one row %sum
func.func @doitgen(%A: memref<25x20x30xf32>, %C4: memref<30x30xf32>, %sum: memref<30xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  affine.for %r = 0 to 25 {
    affine.for %q = 0 to 20 {
      affine.for %p = 0 to 30 {
        affine.store %cst, %sum[%p] : memref<30xf32>
        affine.for %s = 0 to 30 {
          %0 = affine.load %sum[%p] : memref<30xf32>
          %1 = affine.load %A[%r, %q, %s] : memref<25x20x30xf32>
          %2 = affine.load %C4[%s, %p] : memref<30x30xf32>
          %3 = arith.mulf %1, %2 : f32
          %4 = arith.addf %0, %3 : f32
          affine.store %4, %sum[%p] : memref<30xf32>
        }
      }
      affine.for %p = 0 to 30 {
        %5 = affine.load %sum[%p] : memref<30xf32>
        affine.store %5, %A[%r, %q, %p] : memref<25x20x30xf32>
      }
    }
  }
  return
}
