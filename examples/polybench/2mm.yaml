workload:
  file: 2mm.mlir
target: upmem-rank
