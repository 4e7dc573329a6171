workload:
  file: gemm.mlir
  sizes: {ni: 60, nj: 70, nk: 80}
  shapes: {C: [60, 70], A: [60, 80], B: [80, 70]}
target: upmem-rank
