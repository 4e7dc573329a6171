# RED: the sum of a vector.
workload:
  einsum: "n->"
  sizes: {n: 2097152}
  dtype: i64
target: upmem-rank
objective: device
