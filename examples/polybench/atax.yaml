workload:
  file: atax.mlir
  sizes: {m: 116, n: 124}
  shapes: {A: [116, 124], x: [124], y: [124], tmp: [116]}
target: upmem-rank
