// The lower triangle of C = alpha A A' + beta C
#map = affine_map<(d0) -> (d0 + 1)>
func.func @syrk(%n: i32, %m: i32, %alpha: f32, %beta: f32, %C: memref<?x80xf32>,
    %A: memref<?x60xf32>) {
  %n_index = arith.index_cast %n : i32 to index
  %m_index = arith.index_cast %m : i32 to index
  affine.for %i = 0 to %n_index {
    affine.for %j = 0 to #map(%i) {
      %0 = affine.load %C[%i, %j] : memref<?x80xf32>
      %1 = arith.mulf %0, %beta : f32
      affine.store %1, %C[%i, %j] : memref<?x80xf32>
    }
    affine.for %k = 0 to %m_index {
      affine.for %j = 0 to #map(%i) {
        %2 = affine.load %C[%i, %j] : memref<?x80xf32>
        %3 = affine.load %A[%i, %k] : memref<?x60xf32>
        %4 = arith.mulf %alpha, %3 : f32
        %5 = affine.load %A[%j, %k] : memref<?x60xf32>
        %6 = arith.mulf %4, %5 : f32
        %7 = arith.addf %2, %6 : f32
        affine.store %7, %C[%i, %j] : memref<?x80xf32>
      }
    }
  }
  return
}
