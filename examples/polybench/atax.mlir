// tmp = A x;  y = A' tmp
func.func @atax(%m: i32, %n: i32, %A: memref<?x124xf32>, %x: memref<?xf32>, %y: memref<?xf32>,
    %tmp: memref<?xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  %m_index = arith.index_cast %m : i32 to index
  %n_index = arith.index_cast %n : i32 to index
  affine.for %j = 0 to %n_index {
    affine.store %cst, %y[%j] : memref<?xf32>
  }
  affine.for %i = 0 to %m_index {
    affine.store %cst, %tmp[%i] : memref<?xf32>
    affine.for %j = 0 to %n_index {
      %0 = affine.load %tmp[%i] : memref<?xf32>
      %1 = affine.load %A[%i, %j] : memref<?x124xf32>
      %2 = affine.load %x[%j] : memref<?xf32>
      %3 = arith.mulf %1, %2 : f32
      %4 = arith.addf %0, %3 : f32
      affine.store %4, %tmp[%i] : memref<?xf32>
    }
    affine.for %j = 0 to %n_index {
      %5 = affine.load %y[%j] : memref<?xf32>
      %6 = affine.load %A[%i, %j] : memref<?x124xf32>
      %7 = affine.load %tmp[%i] : memref<?xf32>
      %8 = arith.mulf %6, %7 : f32
      %9 = arith.addf %5, %8 : f32
      affine.store %9, %y[%j] : memref<?xf32>
    }
  }
  return
}
