workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
target:
  base: upmem-rank
  dpu:
    count: 8
space:
  base: default
  factors: pow2
objective: device
search:
  trials: 4
