// The shortest paths between all pairs of nodes
func.func @floyd_warshall(%path: memref<30x30xi32>) {
  affine.for %k = 0 to 30 {
    affine.for %i = 0 to 30 {
      affine.for %j = 0 to 30 {
        %0 = affine.load %path[%i, %j] : memref<30x30xi32>
        %1 = affine.load %path[%i, %k] : memref<30x30xi32>
        %2 = affine.load %path[%k, %j] : memref<30x30xi32>
        %3 = arith.addi %1, %2 : i32
        %4 = arith.cmpi slt, %0, %3 : i32
        %5 = arith.select %4, %0, %3 : i32
        affine.store %5, %path[%i, %j] : memref<30x30xi32>
      }
    }
  }
  return
}
