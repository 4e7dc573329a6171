workload:
  file: gesummv.mlir
target: upmem-rank
