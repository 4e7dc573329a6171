# HST-L: a histogram of 4,096 bins.
workload:
  python: "kernels.py:histogram"
  sizes: {n: 1048576, b: 4096}
  dtype: i32
target: upmem-rank
objective: device
