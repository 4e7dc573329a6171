transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op0 loop "c1" by factor 2 as "c1.dpu" : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.arrange %op0 dims [[], ["c0", "c1.dpu"], []] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op0 align 8 : (!transform.op<"cnm.compute">) -> ()
}
