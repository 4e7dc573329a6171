// The x of L x = b, where L is lower triangular
#map = affine_map<(d0) -> (d0)>
func.func @trisolv(%L: memref<40x40xf32>, %x: memref<40xf32>, %b: memref<40xf32>) {
  affine.for %i = 0 to 40 {
    %0 = affine.load %b[%i] : memref<40xf32>
    affine.store %0, %x[%i] : memref<40xf32>
    affine.for %j = 0 to #map(%i) {
      %1 = affine.load %x[%i] : memref<40xf32>
      %2 = affine.load %L[%i, %j] : memref<40x40xf32>
      %3 = affine.load %x[%j] : memref<40xf32>
      %4 = arith.mulf %2, %3 : f32
      %5 = arith.subf %1, %4 : f32
      affine.store %5, %x[%i] : memref<40xf32>
    }
    %6 = affine.load %x[%i] : memref<40xf32>
    %7 = affine.load %L[%i, %i] : memref<40x40xf32>
    %8 = arith.divf %6, %7 : f32
    affine.store %8, %x[%i] : memref<40xf32>
  }
  return
}
