func.func @f(%a: tensor<8x40xbf16> {cnm.axes = ["i", "k"]}, %x: tensor<40xbf16>, %c: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = linalg.matvec ins(%a, %x : tensor<8x40xbf16>, tensor<40xbf16>) outs(%c : tensor<8xbf16>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.peel_right %op1 dim "i" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.pack_rows %op1 operand 0 size 16 outputs 4 : (!transform.op<"cnm.compute">) -> ()
}

// CHECK: cnm.mac = {matrix = 0 : i64, chunk = 16 : i64, batches = 1 : i64, outputs = 4 : i64}
