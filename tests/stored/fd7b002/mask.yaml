workload:
  file: mask.mlir
objective: device
search:
  trials: 3
