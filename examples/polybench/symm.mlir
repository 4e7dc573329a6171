// C = alpha A B + beta C, where the lower triangle of A stands for a symmetric matrix
#map = affine_map<(d0) -> (d0)>
func.func @symm(%alpha: f32, %beta: f32, %C: memref<60x80xf32>, %A: memref<60x60xf32>,
    %B: memref<60x80xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  %below = memref.alloca() : memref<f32>
  %unset = llvm.mlir.undef : f32
  affine.store %unset, %below[] : memref<f32>
  affine.for %i = 0 to 60 {
    affine.for %j = 0 to 80 {
      affine.store %cst, %below[] : memref<f32>
      affine.for %k = 0 to #map(%i) {
        %0 = affine.load %C[%k, %j] : memref<60x80xf32>
        %1 = affine.load %B[%i, %j] : memref<60x80xf32>
        %2 = arith.mulf %alpha, %1 : f32
        %3 = affine.load %A[%i, %k] : memref<60x60xf32>
        %4 = arith.mulf %2, %3 : f32
        %5 = arith.addf %0, %4 : f32
        affine.store %5, %C[%k, %j] : memref<60x80xf32>
        %6 = affine.load %below[] : memref<f32>
        %7 = affine.load %B[%k, %j] : memref<60x80xf32>
        %8 = affine.load %A[%i, %k] : memref<60x60xf32>
        %9 = arith.mulf %7, %8 : f32
        %10 = arith.addf %6, %9 : f32
        affine.store %10, %below[] : memref<f32>
      }
      %11 = affine.load %C[%i, %j] : memref<60x80xf32>
      %12 = arith.mulf %beta, %11 : f32
      %13 = affine.load %B[%i, %j] : memref<60x80xf32>
      %14 = arith.mulf %alpha, %13 : f32
      %15 = affine.load %A[%i, %i] : memref<60x60xf32>
      %16 = arith.mulf %14, %15 : f32
      %17 = arith.addf %12, %16 : f32
      %18 = affine.load %below[] : memref<f32>
      %19 = arith.mulf %alpha, %18 : f32
      %20 = arith.addf %17, %19 : f32
      affine.store %20, %C[%i, %j] : memref<60x80xf32>
    }
  }
  return
}
