workload:
  python: softmax.py:softmax
  sizes:
    i: 32
    j: 16
objective: device
search:
  trials: 4
