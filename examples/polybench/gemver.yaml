workload:
  file: gemver.mlir
target: upmem-rank
