#row = affine_map<(i) -> (i)>
func.func @f(%starts: memref<9xi32>, %values: memref<64xi32>, %y: memref<8xi32>) {
  %c1 = arith.constant 1 : index
  %from = memref.subview %starts[0] [8] [1] : memref<9xi32> to memref<8xi32, strided<[1]>>
  %to = memref.subview %starts[1] [8] [1] : memref<9xi32> to memref<8xi32, strided<[1], offset: 1>>
  linalg.generic {indexing_maps = [#row, #row, #row], iterator_types = ["parallel"]}
      ins(%from, %to : memref<8xi32, strided<[1]>>, memref<8xi32, strided<[1], offset: 1>>)
      outs(%y : memref<8xi32>) {
  ^bb0(%start: i32, %end: i32, %old: i32):
    %first = arith.index_cast %start : i32 to index
    %last = arith.index_cast %end : i32 to index
    %total = scf.for %k = %first to %last step %c1 iter_args(%sum = %old) -> i32 {
      %value = memref.load %values[%k] : memref<64xi32>
      %new = arith.addi %sum, %value : i32
      scf.yield %new : i32
    }
    linalg.yield %total : i32
  }
  return
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  transform.cnm.pack_ragged %c size 2 capacity 8 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: %origins = memref.alloc() : memref<4xindex>
// CHECK: %bounds = memref.alloc() : memref<8x2xi32>
// CHECK: memref.alloc() : memref<4x8xi32>
// CHECK: on hierarchy<4>
// CHECK: affine.parallel
// CHECK: scf.for
// CHECK: memref.load {{.*}} : memref<8xi32>
// CHECK: cnm.guessed_trips = 8.0
// CHECK: scf.for
// CHECK: memref.load %values{{.*}} : memref<64xi32>
// CHECK: cnm.trips = 0.0
