// A += u1 v1' + u2 v2';  x += beta A' y + z;  w += alpha A x
func.func @gemver(%alpha: f32, %beta: f32, %A: memref<120x120xf32>, %u1: memref<120xf32>,
    %v1: memref<120xf32>, %u2: memref<120xf32>, %v2: memref<120xf32>, %w: memref<120xf32>,
    %x: memref<120xf32>, %y: memref<120xf32>, %z: memref<120xf32>) {
  affine.for %i = 0 to 120 {
    affine.for %j = 0 to 120 {
      %0 = affine.load %A[%i, %j] : memref<120x120xf32>
      %1 = affine.load %u1[%i] : memref<120xf32>
      %2 = affine.load %v1[%j] : memref<120xf32>
      %3 = arith.mulf %1, %2 : f32
      %4 = arith.addf %0, %3 : f32
      %5 = affine.load %u2[%i] : memref<120xf32>
      %6 = affine.load %v2[%j] : memref<120xf32>
      %7 = arith.mulf %5, %6 : f32
      %8 = arith.addf %4, %7 : f32
      affine.store %8, %A[%i, %j] : memref<120x120xf32>
    }
  }
  affine.for %i = 0 to 120 {
    affine.for %j = 0 to 120 {
      %9 = affine.load %x[%i] : memref<120xf32>
      %10 = affine.load %A[%j, %i] : memref<120x120xf32>
      %11 = arith.mulf %beta, %10 : f32
      %12 = affine.load %y[%j] : memref<120xf32>
      %13 = arith.mulf %11, %12 : f32
      %14 = arith.addf %9, %13 : f32
      affine.store %14, %x[%i] : memref<120xf32>
    }
  }
  affine.for %i = 0 to 120 {
    %15 = affine.load %x[%i] : memref<120xf32>
    %16 = affine.load %z[%i] : memref<120xf32>
    %17 = arith.addf %15, %16 : f32
    affine.store %17, %x[%i] : memref<120xf32>
  }
  affine.for %i = 0 to 120 {
    affine.for %j = 0 to 120 {
      %18 = affine.load %w[%i] : memref<120xf32>
      %19 = affine.load %A[%i, %j] : memref<120x120xf32>
      %20 = arith.mulf %alpha, %19 : f32
      %21 = affine.load %x[%j] : memref<120xf32>
      %22 = arith.mulf %20, %21 : f32
      %23 = arith.addf %18, %22 : f32
      affine.store %23, %w[%i] : memref<120xf32>
    }
  }
  return
}
