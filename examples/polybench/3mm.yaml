workload:
  file: 3mm.mlir
target: upmem-rank
