#p = #upmem.platform<type = v1A, dpus = 8>
func.func @f(%w: tensor<3x2xi8> {cinm.static}, %x: tensor<2xi8>, %b: tensor<3xi32>) -> i32 {
  %y = cinm.compute_block on accelerator #upmem.array<2x1, #p> (%a = %w : tensor<3x2xi8>, %v = %x : tensor<2xi8>, %c = %b : tensor<3xi32>) -> tensor<3xi32> {
    %p = cinm.op.gemv %a, %v plus %c : tensor<3x2xi8>, tensor<2xi8> plus tensor<3xi32> -> tensor<3xi32>
    cinm.yield %p : tensor<3xi32>
  }
  %z = cinm.op.elementwise xor %y, %b : tensor<3xi32>
  %s = cinm.op.reduce maxsi (%z) dim 0 : tensor<3xi32> -> i32
  return %s : i32
}
