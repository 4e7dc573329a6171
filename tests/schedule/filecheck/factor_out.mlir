func.func @f(%a: memref<8x16xi8>, %x: memref<16xi8>, %y: memref<8xi32>) {
  %zero_point = arith.constant 3 : i32
  linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %x : memref<8x16xi8>, memref<16xi8>) outs(%y : memref<8xi32>) {
  ^bb0(%u: i8, %v: i8, %sum: i32):
    %wide_u = arith.extsi %u : i8 to i32
    %wide_v = arith.extsi %v : i8 to i32
    %centred = arith.subi %wide_u, %zero_point : i32
    %product = arith.muli %centred, %wide_v : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.factor_out %c : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %sums = memref.alloc() : memref<i32>
// CHECK: cnm.compute
// CHECK-NOT: arith.subi
// CHECK: cnm.classes
// CHECK: arith.subi
