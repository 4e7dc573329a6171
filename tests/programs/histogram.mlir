// One leaf, whose stores collide.
func.func @histogram(%keys: memref<101xi32>, %counts: memref<12xi32>) {
  cnm.compute
    ins(%keys[() -> ()] : memref<101xi32>)
    outs(%counts[() -> ()] : memref<12xi32>)
    on hierarchy<>
    do (%in: memref<101xi32>, %bins: memref<12xi32>) {
      %one = arith.constant 1 : i32
      affine.for %n = 0 to 101 {
        %key = affine.load %in[%n] : memref<101xi32>
        %bin = arith.index_cast %key : i32 to index
        %old = memref.load %bins[%bin] : memref<12xi32>
        %new = arith.addi %old, %one : i32
        memref.store %new, %bins[%bin] : memref<12xi32>
      }
    }
  return
}
