workload:
  python: programs.py:softmax
  sizes: {i: 4096, j: 1024}
  dtype: f32
