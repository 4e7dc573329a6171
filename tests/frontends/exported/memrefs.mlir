// Globals, views and allocations, some of dynamic size.
memref.global "private" constant @shape : memref<2xindex> = dense<[6, 4]>
memref.global "private" @bias : memref<2xi32> = dense<[7, -3]> {alignment = 64 : i64}
func.func @main(%a: memref<4x6xi32>, %x: memref<2x2xi32> {my.note = 3}) -> (memref<2xi32>, memref<6xi32>) {
  %c0 = arith.constant 0 : index
  %five = arith.constant 5 : i8
  memref.assume_alignment %a, 4 : memref<4x6xi32>
  %open = memref.cast %a {my.note} : memref<4x6xi32> to memref<?x6xi32>
  %n = memref.dim %open, %c0 : memref<?x6xi32>
  %copy = memref.alloc(%n) {alignment = 64 : i64} : memref<?x6xi32>
  memref.copy %open, %copy {my.note} : memref<?x6xi32> to memref<?x6xi32>
  %rows = memref.subview %copy[0, 1] [%n, 2] [1, 2] {my.note} : memref<?x6xi32> to memref<?x2xi32, strided<[6, 2], offset: 1>>
  %turned = memref.transpose %rows (i, j) -> (j, i) : memref<?x2xi32, strided<[6, 2], offset: 1>> to memref<2x?xi32, strided<[2, 6], offset: 1>>
  %v = memref.collapse_shape %x [[0, 1]] : memref<2x2xi32> into memref<4xi32>
  %bias = memref.get_global @bias : memref<2xi32>
  linalg.matvec ins(%turned, %v : memref<2x?xi32, strided<[2, 6], offset: 1>>, memref<4xi32>) outs(%bias : memref<2xi32>)
  %shape = memref.get_global @shape : memref<2xindex>
  %tall = memref.reshape %a(%shape) : (memref<4x6xi32>, memref<2xindex>) -> memref<6x4xi32>
  %y = memref.alloc() : memref<6xi32>
  linalg.fill ins(%five : i8) outs(%y : memref<6xi32>)
  linalg.matvec ins(%tall, %v : memref<6x4xi32>, memref<4xi32>) outs(%y : memref<6xi32>)
  memref.dealloc %copy : memref<?x6xi32>
  return %bias, %y : memref<2xi32>, memref<6xi32>
}
