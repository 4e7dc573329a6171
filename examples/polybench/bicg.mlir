// s = A' r;  q = A p
func.func @bicg(%A: memref<124x116xf32>, %s: memref<116xf32>, %q: memref<124xf32>,
    %p: memref<116xf32>, %r: memref<124xf32>) {
  %cst = arith.constant 0.000000e+00 : f32
  affine.for %j = 0 to 116 {
    affine.store %cst, %s[%j] : memref<116xf32>
  }
  affine.for %i = 0 to 124 {
    affine.store %cst, %q[%i] : memref<124xf32>
    affine.for %j = 0 to 116 {
      %0 = affine.load %s[%j] : memref<116xf32>
      %1 = affine.load %r[%i] : memref<124xf32>
      %2 = affine.load %A[%i, %j] : memref<124x116xf32>
      %3 = arith.mulf %1, %2 : f32
      %4 = arith.addf %0, %3 : f32
      affine.store %4, %s[%j] : memref<116xf32>
      %5 = affine.load %q[%i] : memref<124xf32>
      %6 = affine.load %A[%i, %j] : memref<124x116xf32>
      %7 = affine.load %p[%j] : memref<116xf32>
      %8 = arith.mulf %6, %7 : f32
      %9 = arith.addf %5, %8 : f32
      affine.store %9, %q[%i] : memref<124xf32>
    }
  }
  return
}
