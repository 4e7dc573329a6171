// Each step averages nine neighbours in place.
func.func @seidel_2d(%A: memref<40x40xf32>) {
  %cst = arith.constant 9.000000e+00 : f32
  affine.for %t = 0 to 4 {
    affine.for %i = 1 to 39 {
      affine.for %j = 1 to 39 {
        %0 = affine.load %A[%i - 1, %j - 1] : memref<40x40xf32>
        %1 = affine.load %A[%i - 1, %j] : memref<40x40xf32>
        %2 = arith.addf %0, %1 : f32
        %3 = affine.load %A[%i - 1, %j + 1] : memref<40x40xf32>
        %4 = arith.addf %2, %3 : f32
        %5 = affine.load %A[%i, %j - 1] : memref<40x40xf32>
        %6 = arith.addf %4, %5 : f32
        %7 = affine.load %A[%i, %j] : memref<40x40xf32>
        %8 = arith.addf %6, %7 : f32
        %9 = affine.load %A[%i, %j + 1] : memref<40x40xf32>
        %10 = arith.addf %8, %9 : f32
        %11 = affine.load %A[%i + 1, %j - 1] : memref<40x40xf32>
        %12 = arith.addf %10, %11 : f32
        %13 = affine.load %A[%i + 1, %j] : memref<40x40xf32>
        %14 = arith.addf %12, %13 : f32
        %15 = affine.load %A[%i + 1, %j + 1] : memref<40x40xf32>
        %16 = arith.addf %14, %15 : f32
        %17 = arith.divf %16, %cst : f32
        affine.store %17, %A[%i, %j] : memref<40x40xf32>
      }
    }
  }
  return
}
