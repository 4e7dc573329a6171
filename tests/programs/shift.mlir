// An input that is the output too: every leaf reads before any writes.
func.func @shift(%x: memref<13xi8>) {
  cnm.compute
    ins(%x[(i) -> ((i + 1) mod 13)] : memref<13xi8>)
    outs(%x[(i) -> (i)] : memref<13xi8>)
    on hierarchy<13>
    do (%in: memref<i8>, %out: memref<i8>) {
      memref.copy %in, %out : memref<i8> to memref<i8>
    }
  return
}
