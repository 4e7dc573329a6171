transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.factor_out %op1 : (!transform.op<"cnm.compute">) -> ()
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.on_host %op0 : (!transform.op<"cnm.compute">) -> ()
  %op2 = transform.cnm.select %c "op2" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.on_host %op2 : (!transform.op<"cnm.compute">) -> ()
  %op3 = transform.cnm.select %c "op3" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.on_host %op3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.split_reduction %op1 loop "c1" by factor 4 as "c1.tasklet" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim "c2" by factor 8 as "c2.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim "c1.tasklet" by factor 2 as "c1.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %op1 dim "c2" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %op1 dims [[], ["c0", "c2.dpu", "c1.dpu"], ["c1.tasklet"]] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op1 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.unroll %op1 loop "c2" by factor 2 : (!transform.op<"cnm.compute">) -> ()
}
