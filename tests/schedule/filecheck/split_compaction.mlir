func.func @f(%keep: memref<64xi1>, %x: memref<64xi32>, %y: memref<64xi32>, %n: memref<index>) {
  %one = arith.constant 1 : index
  %zero = arith.constant 0 : index
  memref.store %zero, %n[] : memref<index>
  affine.for %j = 0 to 64 {
    %is_kept = affine.load %keep[%j] : memref<64xi1>
    scf.if %is_kept {
      %at = memref.load %n[] : memref<index>
      %value = memref.load %x[%j] : memref<64xi32>
      memref.store %value, %y[%at] : memref<64xi32>
      %more = arith.addi %at, %one : index
      memref.store %more, %n[] : memref<index>
    }
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.split_compaction %c loop 0 size 16 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %counts = memref.alloc() : memref<4xindex>
// CHECK: %packed = memref.alloc() : memref<4x16xi32>
// CHECK: on hierarchy<4>
// CHECK: scf.if
// CHECK: memref.store %value, %packed
// CHECK: name = "scan0"
// CHECK: affine.for {{.*}} = 0 to 4
// CHECK: memref.load %counts
// CHECK: scf.if
// CHECK: memref.store {{.*}}, %y
