workload:
  file: durbin.mlir
target: upmem-rank
