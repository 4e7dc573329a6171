workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
target: tiny
objective: wall
search:
  trials: 4
