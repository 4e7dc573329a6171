workload:
  python: programs.py:embedding_sum
  sizes: {v: 2000, d: 64, b: 256, l: 16}
  dtype: f32
