workload:
  python: programs.py:attention
  sizes: {q: 1024, k: 128, d: 32, v: 32}
  dtype: f32
