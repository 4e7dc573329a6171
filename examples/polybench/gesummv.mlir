// tmp = A x;  y = alpha tmp + beta B x
func.func @gesummv(%alpha: f32, %beta: f32, %A: memref<90x90xf32>, %B: memref<90x90xf32>,
    %tmp: memref<90xf32>, %x: memref<90xf32>, %y: memref<90xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  affine.for %i = 0 to 90 {
    affine.store %cst, %tmp[%i] : memref<90xf32>
    affine.store %cst, %y[%i] : memref<90xf32>
    affine.for %j = 0 to 90 {
      %0 = affine.load %tmp[%i] : memref<90xf32>
      %1 = affine.load %A[%i, %j] : memref<90x90xf32>
      %2 = affine.load %x[%j] : memref<90xf32>
      %3 = arith.mulf %1, %2 : f32
      %4 = arith.addf %0, %3 : f32
      affine.store %4, %tmp[%i] : memref<90xf32>
      %5 = affine.load %y[%i] : memref<90xf32>
      %6 = affine.load %B[%i, %j] : memref<90x90xf32>
      %7 = affine.load %x[%j] : memref<90xf32>
      %8 = arith.mulf %6, %7 : f32
      %9 = arith.addf %5, %8 : f32
      affine.store %9, %y[%i] : memref<90xf32>
    }
    %10 = affine.load %tmp[%i] : memref<90xf32>
    %11 = arith.mulf %alpha, %10 : f32
    %12 = affine.load %y[%i] : memref<90xf32>
    %13 = arith.mulf %beta, %12 : f32
    %14 = arith.addf %11, %13 : f32
    affine.store %14, %y[%i] : memref<90xf32>
  }
  return
}
