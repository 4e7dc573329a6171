transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.narrow %op0 operand 1 : (!transform.op<"cnm.compute">) -> ()
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op1 producer "op0" at ["c4"] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.pad %op1 classes ["c4"] to [516] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim "c4" by factor 43 as "c4.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim "c4" by factor 6 as "c4.tasklet" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %op1 dim "c4" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %op1 dims [[], ["c4.dpu"], ["c4.tasklet"]] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.share %op1 operand 0 level 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op1 align 8 shared : (!transform.op<"cnm.compute">) -> ()
}
