// x1 += A y1;  x2 += A' y2
func.func @mvt(%x1: memref<120xf32>, %x2: memref<120xf32>, %y1: memref<120xf32>,
    %y2: memref<120xf32>, %A: memref<120x120xf32>) {
  affine.for %i = 0 to 120 {
    %0 = affine.load %x1[%i] : memref<120xf32>
    %1 = affine.for %j = 0 to 120 iter_args(%acc = %0) -> (f32) {
      %2 = affine.load %A[%i, %j] : memref<120x120xf32>
      %3 = affine.load %y1[%j] : memref<120xf32>
      %4 = arith.mulf %2, %3 : f32
      %5 = arith.addf %acc, %4 : f32
      affine.yield %5 : f32
    }
    affine.store %1, %x1[%i] : memref<120xf32>
  }
  affine.for %i = 0 to 120 {
    %6 = affine.load %x2[%i] : memref<120xf32>
    %7 = affine.for %j = 0 to 120 iter_args(%acc = %6) -> (f32) {
      %8 = affine.load %A[%j, %i] : memref<120x120xf32>
      %9 = affine.load %y2[%j] : memref<120xf32>
      %10 = arith.mulf %8, %9 : f32
      %11 = arith.addf %acc, %10 : f32
      affine.yield %11 : f32
    }
    affine.store %7, %x2[%i] : memref<120xf32>
  }
  return
}
