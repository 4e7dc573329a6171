# HST-S: a histogram of 256 bins.
workload:
  python: "kernels.py:histogram"
  sizes: {n: 1048576, b: 256}
  dtype: i32
target: upmem-rank
objective: device
