workload:
  python: programs.py:histogram
  sizes: {n: 1048576, b: 256}
  dtype: i32
