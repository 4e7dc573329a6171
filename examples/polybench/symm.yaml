workload:
  file: symm.mlir
target: upmem-rank
