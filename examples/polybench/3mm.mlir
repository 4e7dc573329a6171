// E = A B;  F = C D;  G = E F
func.func @three_mm(%E: memref<40x50xf32>, %A: memref<40x60xf32>, %B: memref<60x50xf32>,
    %F: memref<50x70xf32>, %C: memref<50x80xf32>, %D: memref<80x70xf32>, %G: memref<40x70xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  affine.for %i = 0 to 40 {
    affine.for %j = 0 to 50 {
      %0 = affine.for %k = 0 to 60 iter_args(%acc = %cst) -> (f32) {
        %1 = affine.load %A[%i, %k] : memref<40x60xf32>
        %2 = affine.load %B[%k, %j] : memref<60x50xf32>
        %3 = arith.mulf %1, %2 : f32
        %4 = arith.addf %acc, %3 : f32
        affine.yield %4 : f32
      }
      affine.store %0, %E[%i, %j] : memref<40x50xf32>
    }
  }
  affine.for %j = 0 to 50 {
    affine.for %l = 0 to 70 {
      %5 = affine.for %m = 0 to 80 iter_args(%acc = %cst) -> (f32) {
        %6 = affine.load %C[%j, %m] : memref<50x80xf32>
        %7 = affine.load %D[%m, %l] : memref<80x70xf32>
        %8 = arith.mulf %6, %7 : f32
        %9 = arith.addf %acc, %8 : f32
        affine.yield %9 : f32
      }
      affine.store %5, %F[%j, %l] : memref<50x70xf32>
    }
  }
  affine.for %i = 0 to 40 {
    affine.for %l = 0 to 70 {
      %10 = affine.for %j = 0 to 50 iter_args(%acc = %cst) -> (f32) {
        %11 = affine.load %E[%i, %j] : memref<40x50xf32>
        %12 = affine.load %F[%j, %l] : memref<50x70xf32>
        %13 = arith.mulf %11, %12 : f32
        %14 = arith.addf %acc, %13 : f32
        affine.yield %14 : f32
      }
      affine.store %10, %G[%i, %l] : memref<40x70xf32>
    }
  }
  return
}
