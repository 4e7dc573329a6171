// Two computes, with linalg ops in their kernels, and leaves numbered across a 4x2 grid.
func.func @two_layers(%a: memref<4x3x5xf64>, %b: memref<2x5x4xf64>, %y: memref<4x2x3x4xf64>) {
  %h = memref.alloc() : memref<4x2x3x4xf64>
  cnm.compute
    ins(%a[(n) -> (n floordiv 2)] : memref<4x3x5xf64>, %b[(n) -> (n mod 2)] : memref<2x5x4xf64>)
    outs(%h[(n) -> (n floordiv 2, n mod 2)] : memref<4x2x3x4xf64>)
    on hierarchy<8>
    do (%p: memref<3x5xf64>, %q: memref<5x4xf64>, %r: memref<3x4xf64>) {
      %zero = arith.constant 0.0 : f64
      linalg.fill ins(%zero : f64) outs(%r : memref<3x4xf64>)
      linalg.matmul ins(%p, %q : memref<3x5xf64>, memref<5x4xf64>) outs(%r : memref<3x4xf64>)
    }
  cnm.compute
    ins(%h[(i, j) -> (i, j)] : memref<4x2x3x4xf64>)
    outs(%y[(i, j) -> (i, j)] : memref<4x2x3x4xf64>)
    on hierarchy<4x2>
    do (%in: memref<3x4xf64>, %out: memref<3x4xf64>) {
      linalg.mul ins(%in, %in : memref<3x4xf64>, memref<3x4xf64>) outs(%out : memref<3x4xf64>)
    }
  memref.dealloc %h : memref<4x2x3x4xf64>
  return
}
