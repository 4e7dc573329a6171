workload:
  python: programs.py:layer_norm
  sizes: {i: 4096, j: 1024}
  dtype: f32
