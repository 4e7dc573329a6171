// Sizes that flow through dims, arithmetic, reshapes, slices, pads, a loop and a call.
#id = affine_map<(i, j) -> (i, j)>
func.func private @twice(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %y = arith.addi %x, %x : tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}
func.func @f(%a: tensor<?x?xi8>, %b: tensor<?x4xi8>) -> (tensor<?xi32>, tensor<?x2x2xi32>, tensor<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %m = tensor.dim %a, %c0 : tensor<?x?xi8>
  %k = tensor.dim %a, %c1 : tensor<?x?xi8>
  %rows = tensor.dim %b, %c0 : tensor<?x4xi8>
  %same = arith.cmpi eq, %k, %rows : index
  cf.assert %same, "the inner sizes differ"
  %e = tensor.empty(%m) : tensor<?x4xi32>
  %z = linalg.fill {my.note = 1 : i32} ins(%zero : i32) outs(%e : tensor<?x4xi32>) -> tensor<?x4xi32>
  %p = linalg.matmul {my.note = "x"} ins(%a, %b : tensor<?x?xi8>, tensor<?x4xi8>) outs(%z : tensor<?x4xi32>) -> tensor<?x4xi32>
  %open = tensor.cast %p {my.note} : tensor<?x4xi32> to tensor<?x?xi32>
  %q = func.call @twice(%open) {my.note} : (tensor<?x?xi32>) -> tensor<?x?xi32>
  %flat = tensor.collapse_shape %q [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %split = tensor.expand_shape %p [[0], [1, 2]] output_shape [%m, 2, 2] : tensor<?x4xi32> into tensor<?x2x2xi32>
  %half = arith.ceildivsi %m, %c2 : index
  %top = tensor.extract_slice %q[%c1, 0] [%half, 3] [1, 1] : tensor<?x?xi32> to tensor<?x3xi32>
  %padded = tensor.pad %top low[%c1, 0] high[%half, %c2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : i32
  } : tensor<?x3xi32> to tensor<?x?xi32>
  %r = scf.for %t = %c0 to %half step %c1 iter_args(%x = %padded) -> tensor<?x?xi32> {
    %y = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%x : tensor<?x?xi32>) attrs = {my.note} {
    ^bb0(%v: i32):
      %j = linalg.index 1 : index
      %n = arith.muli %j, %m : index
      %w = arith.index_cast %n : index to i32
      %s = arith.addi %v, %w overflow<nsw> {my.note} : i32
      linalg.yield %s : i32
    } -> tensor<?x?xi32>
    scf.yield %y : tensor<?x?xi32>
  } {my.note}
  return %flat, %split, %r : tensor<?xi32>, tensor<?x2x2xi32>, tensor<?x?xi32>
}
func.func @main(%a: tensor<5x3xi8>, %b: tensor<3x4xi8>) -> (tensor<20xi32>, tensor<5x2x2xi32>, tensor<7x5xi32>) {
  %x = tensor.cast %a : tensor<5x3xi8> to tensor<?x?xi8>
  %y = tensor.cast %b : tensor<3x4xi8> to tensor<?x4xi8>
  %r:3 = func.call @f(%x, %y) : (tensor<?x?xi8>, tensor<?x4xi8>) -> (tensor<?xi32>, tensor<?x2x2xi32>, tensor<?x?xi32>)
  %0 = tensor.cast %r#0 : tensor<?xi32> to tensor<20xi32>
  %1 = tensor.cast %r#1 : tensor<?x2x2xi32> to tensor<5x2x2xi32>
  %2 = tensor.cast %r#2 : tensor<?x?xi32> to tensor<7x5xi32>
  return %0, %1, %2 : tensor<20xi32>, tensor<5x2x2xi32>, tensor<7x5xi32>
}
