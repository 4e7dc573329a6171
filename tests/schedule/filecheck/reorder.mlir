#rows = affine_map<(d0)[s0] -> (s0 * 4 + d0)>
func.func @row_sums(%a: memref<48x10xi32>, %y: memref<48xi32>) {
  %rows = memref.expand_shape %a [[0, 1], [2]] : memref<48x10xi32> into memref<8x6x10xi32>
  %sums = memref.expand_shape %y [[0, 1]] : memref<48xi32> into memref<8x6xi32>
  affine.for %t = 0 to 2 {
    cnm.compute symbols [%t]
      ins(%rows[#rows] : memref<8x6x10xi32>)
      outs(%sums[#rows] : memref<8x6xi32>)
      on hierarchy<4>
      do (%in: memref<6x10xi32>, %out: memref<6xi32>) {
        affine.for %i = 0 to 6 {
          %start = affine.load %out[%i] : memref<6xi32>
          %sum = affine.for %k = 0 to 10 iter_args(%acc = %start) -> i32 {
            %x = affine.load %in[%i, %k] : memref<6x10xi32>
            %next = arith.addi %acc, %x : i32
            affine.yield %next : i32
          }
          affine.store %sum, %out[%i] : memref<6xi32>
        }
        cnm.terminator
      }
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.reorder %c loops [1, 0] : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: affine.for %k = 0 to 10 {
// CHECK-NEXT: affine.for %i = 0 to 6 {
