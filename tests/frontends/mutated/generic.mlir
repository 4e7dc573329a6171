#trait = {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}
func.func @f(%x: tensor<2x3xf16>) -> tensor<2xf16> {
  %start = arith.constant dense<[0.5, -0.0]> : tensor<2xf16>
  %y = linalg.generic #trait ins(%x : tensor<2x3xf16>) outs(%start : tensor<2xf16>) {
  ^bb0(%a: f16, %sum: f16):
    %e = math.exp %a : f16
    %s = arith.addf %sum, %e : f16
    linalg.yield %s : f16
  } -> tensor<2xf16>
  return %y : tensor<2xf16>
}
