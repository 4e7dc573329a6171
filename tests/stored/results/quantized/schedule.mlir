transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op1 producer "op0" at ["c0", "c1"] : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim 0 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim 2 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op1, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op1, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op1, 2, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op1 align 8 : (!transform.op<"cnm.compute">) -> ()
  %op2 = transform.cnm.select %c "op2" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op2 loop 0 by factor 32 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op2 dim 0 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op2 dim 2 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op2 dim 4 by factor 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op2, 1, 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op2, 2, 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op2, 3, 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op2, 4, 5 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %op2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op2 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op2, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op2, 2, 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op2 align 8 : (!transform.op<"cnm.compute">) -> ()
  %op3 = transform.cnm.select %c "op3" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.expand_dim %op3 dim 1 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %op3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op3 align 8 : (!transform.op<"cnm.compute">) -> ()
}
