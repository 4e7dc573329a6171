func.func @running_sum(%x: memref<?xi32>, %y: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %x, %c0 : memref<?xi32>
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> i32 {
    %v = memref.load %x[%i] : memref<?xi32>
    %next = arith.addi %sum, %v : i32
    memref.store %next, %y[%i] : memref<?xi32>
    scf.yield %next : i32
  }
  return
}
