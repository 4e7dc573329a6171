workload:
  file: scan.mlir
  inputs: scan.npz
objective: device
search:
  trials: 3
