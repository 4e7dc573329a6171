# An i32 matrix-vector product on one rank of UPMEM DPUs. Only `workload` is required.
workload:
  einsum: "ik,k->i"
  sizes: {i: 4096, k: 2048}
  dtype: i32
target: upmem-rank
space: default
objective: wall
search: {trials: 48, seed: 0, jobs: 1, sampler: auto}
output: runs/gemv
