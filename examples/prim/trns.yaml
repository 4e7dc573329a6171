# TRNS: the transpose of a matrix.
workload:
  einsum: "ij->ji"
  sizes: {i: 2048, j: 1024}
  dtype: i64
target: upmem-rank
objective: device
