transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %scan0 = transform.cnm.select %c "scan0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.arrange %scan0 dims [[], [], []] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %scan0 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.unroll %scan0 loop "c2" by factor 32 : (!transform.op<"cnm.compute">) -> ()
}
