workload:
  file: syrk.mlir
  sizes: {n: 80, m: 60}
  shapes: {C: [80, 80], A: [80, 60]}
target: upmem-rank
