# HST-S: a histogram of 256 bins.
workload:
  python: "kernels.py:histogram"
  sizes: {n: 1572864, b: 256}
  dtype: i32
target: upmem-rank
objective: device
