func.func @f(%a: tensor<8x40xbf16> {cnm.axes = ["i", "k"]}, %x: tensor<40xbf16>, %c: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = linalg.matvec ins(%a, %x : tensor<8x40xbf16>, tensor<40xbf16>) outs(%c : tensor<8xbf16>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.accumulate %op1 size 2 stationary "row" : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: cnm.mac = {accumulators = 2 : i64, stationary = "row"}
