// Each step averages five neighbours from A into B, and then from B into A.
func.func @jacobi_2d(%A: memref<90x90xf32>, %B: memref<90x90xf32>) {
  %cst = arith.constant 2.000000e-01 : f32
  affine.for %t = 0 to 40 {
    affine.for %i = 1 to 89 {
      affine.for %j = 1 to 89 {
        %0 = affine.load %A[%i, %j] : memref<90x90xf32>
        %1 = affine.load %A[%i, %j - 1] : memref<90x90xf32>
        %2 = arith.addf %0, %1 : f32
        %3 = affine.load %A[%i, %j + 1] : memref<90x90xf32>
        %4 = arith.addf %2, %3 : f32
        %5 = affine.load %A[%i + 1, %j] : memref<90x90xf32>
        %6 = arith.addf %4, %5 : f32
        %7 = affine.load %A[%i - 1, %j] : memref<90x90xf32>
        %8 = arith.addf %6, %7 : f32
        %9 = arith.mulf %cst, %8 : f32
        affine.store %9, %B[%i, %j] : memref<90x90xf32>
      }
    }
    affine.for %i = 1 to 89 {
      affine.for %j = 1 to 89 {
        %10 = affine.load %B[%i, %j] : memref<90x90xf32>
        %11 = affine.load %B[%i, %j - 1] : memref<90x90xf32>
        %12 = arith.addf %10, %11 : f32
        %13 = affine.load %B[%i, %j + 1] : memref<90x90xf32>
        %14 = arith.addf %12, %13 : f32
        %15 = affine.load %B[%i + 1, %j] : memref<90x90xf32>
        %16 = arith.addf %14, %15 : f32
        %17 = affine.load %B[%i - 1, %j] : memref<90x90xf32>
        %18 = arith.addf %16, %17 : f32
        %19 = arith.mulf %cst, %18 : f32
        affine.store %19, %A[%i, %j] : memref<90x90xf32>
      }
    }
  }
  return
}
