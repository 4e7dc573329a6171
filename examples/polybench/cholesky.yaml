workload:
  file: cholesky.mlir
target: upmem-rank
