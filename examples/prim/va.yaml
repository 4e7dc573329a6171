# VA: the sum of two vectors.
workload:
  python: "kernels.py:add"
  sizes: {n: 2097152}
  dtype: i32
target: upmem-rank
objective: device
