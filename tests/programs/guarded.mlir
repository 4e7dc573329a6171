// A stencil with a guarded edge, then a triangular loop.
func.func @guarded(%x: memref<6x9xi16>, %y: memref<6x9xi16>) {
  cnm.compute
    ins(%x[(i, j) -> (j * 2 + i)] : memref<6x9xi16>)
    outs(%y[(i, j) -> (5 - i * 3 - j)] : memref<6x9xi16>)
    on hierarchy<2x3>
    do (%in: memref<9xi16>, %out: memref<9xi16>) {
      affine.for %j = 0 to 9 {
        %c0 = arith.constant 0 : index
        %inside = arith.cmpi sgt, %j, %c0 : index
        %v = scf.if %inside -> (i16) {
          %left = affine.load %in[%j - 1] : memref<9xi16>
          scf.yield %left : i16
        } else {
          %seven = arith.constant 7 : i16
          scf.yield %seven : i16
        }
        affine.store %v, %out[%j] : memref<9xi16>
        affine.for %k = 0 to affine_map<(d0) -> (d0)>(%j) {
          %term = affine.load %in[%k] : memref<9xi16>
          %old = affine.load %out[%j] : memref<9xi16>
          %new = arith.xori %old, %term : i16
          affine.store %new, %out[%j] : memref<9xi16>
        }
      }
    }
  return
}
