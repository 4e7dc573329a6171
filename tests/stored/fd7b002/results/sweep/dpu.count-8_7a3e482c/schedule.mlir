transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op2 = transform.cnm.select %c "op2" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op2 producer "op1" at ["c0", "c2"] : (!transform.op<"cnm.compute">) -> ()
  %op3 = transform.cnm.select %c "op3" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op3 producer "op2" at ["c0", "c2"] : (!transform.op<"cnm.compute">) -> ()
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.expand_dim %op0 dim "c1" by factor 2 as "c1.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %op0 dims [[], ["c0", "c1.dpu"], ["c1"]] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op0 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim "c2" by factor 8 as "c2.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %op3 dims [[], ["c2.dpu"], ["c0", "c2"]] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op3 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.unroll %op3 loop "c1" by factor 8 : (!transform.op<"cnm.compute">) -> ()
}
