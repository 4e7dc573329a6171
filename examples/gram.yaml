workload:
  python: programs.py:gram
  sizes: {n: 128, d: 64}
  dtype: f32
