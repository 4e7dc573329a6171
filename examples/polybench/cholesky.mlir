// A = L L', with L in the lower triangle of A
#map = affine_map<(d0) -> (d0)>
func.func @cholesky(%A: memref<40x40xf32>) {
  affine.for %i = 0 to 40 {
    affine.for %j = 0 to #map(%i) {
      affine.for %k = 0 to #map(%j) {
        %0 = affine.load %A[%i, %j] : memref<40x40xf32>
        %1 = affine.load %A[%i, %k] : memref<40x40xf32>
        %2 = affine.load %A[%j, %k] : memref<40x40xf32>
        %3 = arith.mulf %1, %2 : f32
        %4 = arith.subf %0, %3 : f32
        affine.store %4, %A[%i, %j] : memref<40x40xf32>
      }
      %5 = affine.load %A[%i, %j] : memref<40x40xf32>
      %6 = affine.load %A[%j, %j] : memref<40x40xf32>
      %7 = arith.divf %5, %6 : f32
      affine.store %7, %A[%i, %j] : memref<40x40xf32>
    }
    affine.for %k = 0 to #map(%i) {
      %8 = affine.load %A[%i, %i] : memref<40x40xf32>
      %9 = affine.load %A[%i, %k] : memref<40x40xf32>
      %10 = affine.load %A[%i, %k] : memref<40x40xf32>
      %11 = arith.mulf %9, %10 : f32
      %12 = arith.subf %8, %11 : f32
      affine.store %12, %A[%i, %i] : memref<40x40xf32>
    }
    %13 = affine.load %A[%i, %i] : memref<40x40xf32>
    %14 = math.sqrt %13 : f32
    affine.store %14, %A[%i, %i] : memref<40x40xf32>
  }
  return
}
