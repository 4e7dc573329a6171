workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
objective: both
search:
  trials: 4
