// The y of T y = -r, where T is the Toeplitz matrix of 1, r[0], r[1] and so on
#map = affine_map<(d0) -> (d0)>
func.func @durbin(%r: memref<40xf32>, %y: memref<40xf32>) {
  %cst = arith.constant 1.000000e+00 : f32
  %cst_0 = arith.constant 0.000000e+00 : f32
  %z = memref.alloca() : memref<40xf32>
  %alpha = memref.alloca() : memref<f32>
  %beta = memref.alloca() : memref<f32>
  %total = memref.alloca() : memref<f32>
  %unset = llvm.mlir.undef : f32
  affine.store %unset, %alpha[] : memref<f32>
  affine.store %unset, %beta[] : memref<f32>
  affine.store %unset, %total[] : memref<f32>
  %0 = affine.load %r[0] : memref<40xf32>
  %1 = arith.negf %0 : f32
  affine.store %1, %y[0] : memref<40xf32>
  affine.store %cst, %beta[] : memref<f32>
  %2 = affine.load %r[0] : memref<40xf32>
  %3 = arith.negf %2 : f32
  affine.store %3, %alpha[] : memref<f32>
  affine.for %k = 1 to 40 {
    %4 = affine.load %alpha[] : memref<f32>
    %5 = affine.load %alpha[] : memref<f32>
    %6 = arith.mulf %4, %5 : f32
    %7 = arith.subf %cst, %6 : f32
    %8 = affine.load %beta[] : memref<f32>
    %9 = arith.mulf %7, %8 : f32
    affine.store %9, %beta[] : memref<f32>
    affine.store %cst_0, %total[] : memref<f32>
    affine.for %i = 0 to #map(%k) {
      %10 = affine.load %total[] : memref<f32>
      %11 = affine.load %r[%k - %i - 1] : memref<40xf32>
      %12 = affine.load %y[%i] : memref<40xf32>
      %13 = arith.mulf %11, %12 : f32
      %14 = arith.addf %10, %13 : f32
      affine.store %14, %total[] : memref<f32>
    }
    %15 = affine.load %r[%k] : memref<40xf32>
    %16 = affine.load %total[] : memref<f32>
    %17 = arith.addf %15, %16 : f32
    %18 = arith.negf %17 : f32
    %19 = affine.load %beta[] : memref<f32>
    %20 = arith.divf %18, %19 : f32
    affine.store %20, %alpha[] : memref<f32>
    affine.for %i = 0 to #map(%k) {
      %21 = affine.load %y[%i] : memref<40xf32>
      %22 = affine.load %alpha[] : memref<f32>
      %23 = affine.load %y[%k - %i - 1] : memref<40xf32>
      %24 = arith.mulf %22, %23 : f32
      %25 = arith.addf %21, %24 : f32
      affine.store %25, %z[%i] : memref<40xf32>
    }
    affine.for %i = 0 to #map(%k) {
      %26 = affine.load %z[%i] : memref<40xf32>
      affine.store %26, %y[%i] : memref<40xf32>
    }
    %27 = affine.load %alpha[] : memref<f32>
    affine.store %27, %y[%k] : memref<40xf32>
  }
  return
}
