// B = alpha A' B, where A is lower triangular with a diagonal of ones
#map = affine_map<(d0) -> (d0 + 1)>
func.func @trmm(%alpha: f32, %A: memref<60x60xf32>, %B: memref<60x80xf32>) {
  affine.for %i = 0 to 60 {
    affine.for %j = 0 to 80 {
      affine.for %k = #map(%i) to 60 {
        %0 = affine.load %B[%i, %j] : memref<60x80xf32>
        %1 = affine.load %A[%k, %i] : memref<60x60xf32>
        %2 = affine.load %B[%k, %j] : memref<60x80xf32>
        %3 = arith.mulf %1, %2 : f32
        %4 = arith.addf %0, %3 : f32
        affine.store %4, %B[%i, %j] : memref<60x80xf32>
      }
      %5 = affine.load %B[%i, %j] : memref<60x80xf32>
      %6 = arith.mulf %5, %alpha : f32
      affine.store %6, %B[%i, %j] : memref<60x80xf32>
    }
  }
  return
}
