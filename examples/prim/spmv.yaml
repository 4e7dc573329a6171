# SpMV: a sparse matrix times a vector, with 16 non-zeros a row.
workload:
  file: spmv.mlir
  shapes: {arg0: [4097], arg1: [65536], arg2: [65536], arg3: [4096]}
  trips: 16
target: upmem-rank
objective: device
