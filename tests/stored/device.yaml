workload:
  einsum: ik,k->i
  sizes:
    i: 512
    k: 256
objective: device
search:
  trials: 4
