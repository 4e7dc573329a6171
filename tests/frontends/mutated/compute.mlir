func.func @f(%m: memref<4x2xi32>, %y: memref<2xi32>) {
  %v = memref.subview %m[1, 0] [2, 2] [1, 1] : memref<4x2xi32> to memref<2x2xi32, strided<[2, 1], offset: 2>>
  cnm.compute ins(%v[(d0) -> (d0)] : memref<2x2xi32, strided<[2, 1], offset: 2>>) outs(%y[(d0) -> (d0)] : memref<2xi32>) on hierarchy<2> do (%row: memref<2xi32>, %sum: memref<i32>) {
    affine.for %k = 0 to 2 step 1 {
      %a = affine.load %row[%k] : memref<2xi32>
      %b = affine.load %sum[] : memref<i32>
      %c = arith.addi %a, %b : i32
      affine.store %c, %sum[] : memref<i32>
    }
  }
  return
}
