# A quantized layer on a batch of 32, for one rank of UPMEM DPUs. Only `workload` is required.
workload:
  einsum: "ik,kj->ij"
  sizes: {i: 32, k: 4096, j: 128}
  dtype: i8
  accumulate: i32
target: upmem-rank
space: default
objective: wall
search: {trials: 32, seed: 0, jobs: 1, sampler: auto}
output: runs/layer
