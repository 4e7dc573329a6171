workload:
  file: doitgen.mlir
target: upmem-rank
