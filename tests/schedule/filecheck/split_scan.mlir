func.func @f(%x: memref<66xi32>, %y: memref<66xi32>, %t: memref<i32>) {
  affine.for %j = 0 to 66 {
    %old = affine.load %t[] : memref<i32>
    %term = affine.load %x[%j] : memref<66xi32>
    %new = arith.addi %old, %term : i32
    affine.store %new, %y[%j] : memref<66xi32>
    affine.store %new, %t[] : memref<i32>
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.split_scan %c loop 0 size 16 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: outs(%totals[(d0) -> (d0)] : memref<4xi32>)
// CHECK: on hierarchy<4>
// CHECK: affine.for {{.*}} = 0 to 16
// CHECK: name = "scan0_totals"
// CHECK: %offsets = memref.alloc() : memref<5xi32>
// CHECK: affine.for {{.*}} = 0 to 4
// CHECK: on hierarchy<4>
// CHECK: %running = memref.alloca() : memref<i32>
// CHECK: affine.for {{.*}} = 0 to 16
// CHECK: name = "scan0"
// CHECK: affine.for {{.*}} = 0 to 2
