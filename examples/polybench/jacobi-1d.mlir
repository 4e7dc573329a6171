// Each step averages three neighbours from A into B, and then from B into A.
#map = affine_map<()[s0] -> (s0 - 1)>
func.func @jacobi_1d(%steps: i32, %n: i32, %A: memref<?xf32>, %B: memref<?xf32>) {
  %cst = arith.constant 3.333300e-01 : f32
  %steps_index = arith.index_cast %steps : i32 to index
  %n_index = arith.index_cast %n : i32 to index
  affine.for %t = 0 to %steps_index {
    affine.for %i = 1 to #map()[%n_index] {
      %0 = affine.load %A[%i - 1] : memref<?xf32>
      %1 = affine.load %A[%i] : memref<?xf32>
      %2 = arith.addf %0, %1 : f32
      %3 = affine.load %A[%i + 1] : memref<?xf32>
      %4 = arith.addf %2, %3 : f32
      %5 = arith.mulf %cst, %4 : f32
      affine.store %5, %B[%i] : memref<?xf32>
    }
    affine.for %i = 1 to #map()[%n_index] {
      %6 = affine.load %B[%i - 1] : memref<?xf32>
      %7 = affine.load %B[%i] : memref<?xf32>
      %8 = arith.addf %6, %7 : f32
      %9 = affine.load %B[%i + 1] : memref<?xf32>
      %10 = arith.addf %8, %9 : f32
      %11 = arith.mulf %cst, %10 : f32
      affine.store %11, %A[%i] : memref<?xf32>
    }
  }
  return
}
