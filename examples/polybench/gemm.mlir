// C = alpha A B + beta C
func.func @gemm(%ni: i32, %nj: i32, %nk: i32, %alpha: f64, %beta: f64, %C: memref<?x70xf64>,
    %A: memref<?x80xf64>, %B: memref<?x70xf64>) {
  %ni_index = arith.index_cast %ni : i32 to index
  %nj_index = arith.index_cast %nj : i32 to index
  %nk_index = arith.index_cast %nk : i32 to index
  affine.for %i = 0 to %ni_index {
    affine.for %j = 0 to %nj_index {
      %0 = affine.load %C[%i, %j] : memref<?x70xf64>
      %1 = arith.mulf %0, %beta : f64
      affine.store %1, %C[%i, %j] : memref<?x70xf64>
    }
    affine.for %k = 0 to %nk_index {
      affine.for %j = 0 to %nj_index {
        %2 = affine.load %C[%i, %j] : memref<?x70xf64>
        %3 = affine.load %A[%i, %k] : memref<?x80xf64>
        %4 = arith.mulf %alpha, %3 : f64
        %5 = affine.load %B[%k, %j] : memref<?x70xf64>
        %6 = arith.mulf %4, %5 : f64
        %7 = arith.addf %2, %6 : f64
        affine.store %7, %C[%i, %j] : memref<?x70xf64>
      }
    }
  }
  return
}
