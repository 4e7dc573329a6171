# SEL: the odd values of a vector.
workload:
  python: "kernels.py:select"
  sizes: {n: 2097152}
  dtype: i64
target: upmem-rank
objective: device
