workload:
  python: programs.py:mlp
  sizes: {b: 1024, i: 64, h: 128, o: 32}
  dtype: f32
