transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op0 loop 0 by factor 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op0 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op0 align 8 : (!transform.op<"cnm.compute">) -> ()
}
