// Three passes over a row that is larger than a tasklet's part of the tiny scratchpad.
func.func @softmax(%x: tensor<18x400xf32>) -> tensor<18x400xf32> {
  %empty = tensor.empty() : tensor<18x400xf32>
  %y = cnm.compute
    ins(%x[(i) -> (i)] : tensor<18x400xf32>)
    outs(%empty[(i) -> (i)] : tensor<18x400xf32>)
    on hierarchy<18>
    do (%in: memref<400xf32>, %out: memref<400xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.constant 400 : index
      %lowest = arith.constant 0xFF800000 : f32
      %zero = arith.constant 0.0 : f32
      %exps = memref.alloca() : memref<400xf32>
      %max = scf.for %j = %c0 to %n step %c1 iter_args(%m = %lowest) -> f32 {
        %v = memref.load %in[%j] : memref<400xf32>
        %next = arith.maximumf %m, %v : f32
        scf.yield %next : f32
      }
      %sum = scf.for %j = %c0 to %n step %c1 iter_args(%s = %zero) -> f32 {
        %v = memref.load %in[%j] : memref<400xf32>
        %shifted = arith.subf %v, %max : f32
        %e = math.exp %shifted : f32
        memref.store %e, %exps[%j] : memref<400xf32>
        %next = arith.addf %s, %e : f32
        scf.yield %next : f32
      }
      scf.parallel (%j) = (%c0) to (%n) step (%c1) {
        %e = memref.load %exps[%j] : memref<400xf32>
        %p = arith.divf %e, %sum : f32
        memref.store %p, %out[%j] : memref<400xf32>
      }
    }
  return %y : tensor<18x400xf32>
}
