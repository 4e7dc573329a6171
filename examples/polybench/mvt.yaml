workload:
  file: mvt.mlir
target: upmem-rank
