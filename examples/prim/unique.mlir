// The values of %x without adjacent repeats go to the front of %y. Returns their count.
func.func @unique(%x: memref<?xi64>, %y: memref<?xi64>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %length = memref.dim %x, %c0 : memref<?xi64>
  %first = memref.load %x[%c0] : memref<?xi64>
  memref.store %first, %y[%c0] : memref<?xi64>
  %total = scf.for %n = %c1 to %length step %c1 iter_args(%count = %one) -> i32 {
    %left = arith.subi %n, %c1 : index
    %previous = memref.load %x[%left] : memref<?xi64>
    %value = memref.load %x[%n] : memref<?xi64>
    %is_new = arith.cmpi ne, %value, %previous : i64
    scf.if %is_new {
      %slot = arith.index_cast %count : i32 to index
      memref.store %value, %y[%slot] : memref<?xi64>
    }
    %step = arith.extui %is_new : i1 to i32
    %next = arith.addi %count, %step : i32
    scf.yield %next : i32
  }
  return %total : i32
}
