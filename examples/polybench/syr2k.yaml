workload:
  file: syr2k.mlir
target: upmem-rank
