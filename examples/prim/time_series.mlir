// The subsequence of a series that is nearest to a query, by PrIM's z-normalized distance in
// integers. The mean and the deviation of each subsequence are given. Returns the least distance
// and the first place that has it.
#each = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
func.func @nearest(%series: tensor<?xi32>, %query: tensor<?xi32>, %means: tensor<?xi32>,
                   %deviations: tensor<?xi32>, %mean: i32, %deviation: i32)
    -> (tensor<i32>, tensor<i32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %most = arith.constant 2147483647 : i32
  %places = tensor.dim %means, %c0 : tensor<?xi32>
  %width = tensor.dim %query, %c0 : tensor<?xi32>
  %length = arith.index_cast %width : index to i32
  %empty = tensor.empty(%places) : tensor<?xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?xi32>) -> tensor<?xi32>
  %dots = linalg.conv_1d ins(%series, %query : tensor<?xi32>, tensor<?xi32>)
      outs(%zeros : tensor<?xi32>) -> tensor<?xi32>
  %distances = linalg.generic {indexing_maps = [#each, #each, #each, #each], iterator_types = ["parallel"]}
      ins(%dots, %means, %deviations : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>)
      outs(%empty : tensor<?xi32>) {
  ^bb0(%dot: i32, %m: i32, %s: i32, %unused: i32):
    %both = arith.muli %m, %mean : i32
    %expected = arith.muli %both, %length : i32
    %centred = arith.subi %dot, %expected : i32
    %scale = arith.muli %s, %deviation : i32
    %correlation = arith.divsi %centred, %scale : i32
    %half = arith.subi %length, %correlation : i32
    %distance = arith.addi %half, %half : i32
    linalg.yield %distance : i32
  } -> tensor<?xi32>
  %scalar = tensor.empty() : tensor<i32>
  %start = linalg.fill ins(%most : i32) outs(%scalar : tensor<i32>) -> tensor<i32>
  %least = linalg.reduce { arith.minsi } ins(%distances : tensor<?xi32>) outs(%start : tensor<i32>) dimensions = [0]
  %place = linalg.generic {indexing_maps = [#each, #all, #all], iterator_types = ["reduction"]}
      ins(%distances, %least : tensor<?xi32>, tensor<i32>) outs(%start : tensor<i32>) {
  ^bb0(%distance: i32, %best: i32, %first: i32):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i32
    %is_best = arith.cmpi eq, %distance, %best : i32
    %found = arith.select %is_best, %here, %most : i32
    %earlier = arith.minsi %first, %found : i32
    linalg.yield %earlier : i32
  } -> tensor<i32>
  return %least, %place : tensor<i32>, tensor<i32>
}
