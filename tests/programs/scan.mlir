// A true loop-carried dependence, and a scalar of the host.
func.func @scan(%x: memref<20x33xi64>, %scale: i64) {
  cnm.compute
    outs(%x[(i) -> (i)] : memref<20x33xi64>)
    on hierarchy<20>
    do (%row: memref<33xi64>) {
      affine.for %j = 1 to 33 {
        %before = affine.load %row[%j - 1] : memref<33xi64>
        %here = affine.load %row[%j] : memref<33xi64>
        %scaled = arith.muli %before, %scale : i64
        %sum = arith.addi %scaled, %here : i64
        affine.store %sum, %row[%j] : memref<33xi64>
      }
    }
  return
}
