workload:
  file: lu.mlir
target: upmem-rank
