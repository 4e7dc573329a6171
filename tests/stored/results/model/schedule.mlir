transform.sequence failures(propagate) {
^bb0(%c: !transform.op<"cnm.compute">):
  %op0 = transform.cnm.select %c "op0" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op0 loop 0 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op0, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op0 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op0, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.share %op0 operand 0 level 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op0 align 8 shared : (!transform.op<"cnm.compute">) -> ()
  %op1 = transform.cnm.select %c "op1" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op1 loop 0 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op1, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op1 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op1, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.share %op1 operand 0 level 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op1 align 8 shared : (!transform.op<"cnm.compute">) -> ()
  %op2 = transform.cnm.select %c "op2" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op2 loop 0 by factor 8 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.swap_dims %op2, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op2 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op2, 1, 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.share %op2 operand 0 level 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op2 align 8 shared : (!transform.op<"cnm.compute">) -> ()
  %op3 = transform.cnm.select %c "op3" : (!transform.op<"cnm.compute">) -> !transform.op<"cnm.compute">
  transform.cnm.split_reduction %op3 loop 0 by factor 16 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 2 by factor 2 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.expand_dim %op3 dim 0 by factor 1 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.merge_dims %op3, 1, 3 : (!transform.op<"cnm.compute">) -> ()
  transform.cnm.stage %op3 align 8 : (!transform.op<"cnm.compute">) -> ()
}
