workload:
  python: programs.py:shuffle
  sizes: {i: 1536, j: 1024}
  dtype: i32
