# SCAN-SSA and SCAN-RSS: two ways to the same prefix sum.
workload:
  python: "kernels.py:scan"
  sizes: {n: 2097152}
  dtype: i64
target: upmem-rank
objective: device
