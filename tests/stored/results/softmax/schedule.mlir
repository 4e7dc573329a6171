transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op2 = transform.cnm.select %c "op2" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op2 producer "op1" at ["i", "j"] : (!transform.op<"cnm.compute">) -> ()
  %op3 = transform.cnm.select %c "op3" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.fuse %op3 producer "op2" at ["i"] : (!transform.op<"cnm.compute">) -> ()
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op0 loop 0 by factor 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op0 dim 0 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op0 dim 2 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op0, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op0 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op0, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op0, 2, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op0 align 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.split_reduction %op3 loop 0 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 0 by factor 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 1 by factor 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 3 by factor 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op3, 1, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op3, 2, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op3, 3, 4 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.peel_right %op3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op3, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op3, 2, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op3 align 8 : (!transform.op<"cnm.compute">) -> ()
  %op4 = transform.cnm.select %c "op4" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.expand_dim %op4 dim 0 by factor 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op4 dim 2 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op4, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op4 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op4, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op4, 2, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op4 align 8 : (!transform.op<"cnm.compute">) -> ()
}
