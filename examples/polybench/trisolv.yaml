workload:
  file: trisolv.mlir
target: upmem-rank
