workload:
  file: floyd-warshall.mlir
target: upmem-rank
