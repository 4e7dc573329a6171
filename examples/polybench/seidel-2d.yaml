workload:
  file: seidel-2d.mlir
target: upmem-rank
