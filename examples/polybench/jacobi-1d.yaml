workload:
  file: jacobi-1d.mlir
  sizes: {steps: 40, n: 120}
  shapes: {A: [120], B: [120]}
target: upmem-rank
