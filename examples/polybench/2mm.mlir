// tmp = alpha A B;  D = tmp C + beta D
func.func @two_mm(%alpha: f32, %beta: f32, %tmp: memref<40x50xf32>, %A: memref<40x70xf32>,
    %B: memref<70x50xf32>, %C: memref<50x80xf32>, %D: memref<40x80xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  affine.for %i = 0 to 40 {
    affine.for %j = 0 to 50 {
      affine.store %cst, %tmp[%i, %j] : memref<40x50xf32>
      affine.for %k = 0 to 70 {
        %0 = affine.load %tmp[%i, %j] : memref<40x50xf32>
        %1 = affine.load %A[%i, %k] : memref<40x70xf32>
        %2 = arith.mulf %alpha, %1 : f32
        %3 = affine.load %B[%k, %j] : memref<70x50xf32>
        %4 = arith.mulf %2, %3 : f32
        %5 = arith.addf %0, %4 : f32
        affine.store %5, %tmp[%i, %j] : memref<40x50xf32>
      }
    }
  }
  affine.for %i = 0 to 40 {
    affine.for %l = 0 to 80 {
      %6 = affine.load %D[%i, %l] : memref<40x80xf32>
      %7 = arith.mulf %6, %beta : f32
      %8 = affine.for %j = 0 to 50 iter_args(%acc = %7) -> (f32) {
        %9 = affine.load %tmp[%i, %j] : memref<40x50xf32>
        %10 = affine.load %C[%j, %l] : memref<50x80xf32>
        %11 = arith.mulf %9, %10 : f32
        %12 = arith.addf %acc, %11 : f32
        affine.yield %12 : f32
      }
      affine.store %8, %D[%i, %l] : memref<40x80xf32>
    }
  }
  return
}
