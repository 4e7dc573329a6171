workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
target: calibrated-target.yaml
objective: device
search:
  trials: 4
