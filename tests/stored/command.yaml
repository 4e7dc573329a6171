workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
target: tiny
objective:
  command:
  - ./simulate
  - '{lowered}'
search:
  trials: 4
