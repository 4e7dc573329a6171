// PrIM's matrix transposition, on memrefs.

func.func @transpose(%a: memref<?x?xi64>, %t: memref<?x?xi64>) {
  linalg.transpose ins(%a : memref<?x?xi64>) outs(%t : memref<?x?xi64>) permutation = [1, 0]
  return
}
