workload:
  file: trmm.mlir
target: upmem-rank
