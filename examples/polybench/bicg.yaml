workload:
  file: bicg.mlir
target: upmem-rank
