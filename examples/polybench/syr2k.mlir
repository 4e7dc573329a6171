// The lower triangle of C = alpha (A B' + B A') + beta C
#map = affine_map<(d0) -> (d0 + 1)>
func.func @syr2k(%alpha: f32, %beta: f32, %C: memref<80x80xf32>, %A: memref<80x60xf32>,
    %B: memref<80x60xf32>) {
  affine.for %i = 0 to 80 {
    affine.for %j = 0 to #map(%i) {
      %0 = affine.load %C[%i, %j] : memref<80x80xf32>
      %1 = arith.mulf %0, %beta : f32
      affine.store %1, %C[%i, %j] : memref<80x80xf32>
    }
    affine.for %k = 0 to 60 {
      affine.for %j = 0 to #map(%i) {
        %2 = affine.load %C[%i, %j] : memref<80x80xf32>
        %3 = affine.load %A[%j, %k] : memref<80x60xf32>
        %4 = arith.mulf %3, %alpha : f32
        %5 = affine.load %B[%i, %k] : memref<80x60xf32>
        %6 = arith.mulf %4, %5 : f32
        %7 = affine.load %B[%j, %k] : memref<80x60xf32>
        %8 = arith.mulf %7, %alpha : f32
        %9 = affine.load %A[%i, %k] : memref<80x60xf32>
        %10 = arith.mulf %8, %9 : f32
        %11 = arith.addf %6, %10 : f32
        %12 = arith.addf %2, %11 : f32
        affine.store %12, %C[%i, %j] : memref<80x80xf32>
      }
    }
  }
  return
}
