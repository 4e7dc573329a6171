workload:
  file: jacobi-2d.mlir
target: upmem-rank
