// The host reads an element before a compute changes it, and uses it afterwards.
func.func @host_scalars(%a: memref<4xi32>, %y: memref<4xi32>, %z: memref<i32>) {
  %first = affine.load %y[0] : memref<4xi32>
  %second = affine.load %y[1] : memref<4xi32>
  cnm.compute
    ins(%a[(i) -> (i)] : memref<4xi32>)
    outs(%y[(i) -> (i)] : memref<4xi32>)
    on hierarchy<4>
    do (%in: memref<i32>, %out: memref<i32>) {
      memref.copy %in, %out : memref<i32> to memref<i32>
    }
  memref.store %first, %z[] : memref<i32>
  %one = arith.constant 1 : i32
  %next = arith.addi %second, %one : i32
  affine.store %next, %y[1] : memref<4xi32>
  return
}
