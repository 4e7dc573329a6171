# A language model's down projection for one token, on a server of 2,048 UPMEM DPUs.
# Only `workload` is required.
workload:
  einsum: "ik,k->i"
  sizes: {i: 5120, k: 27648}
  dtype: i8
  accumulate: i32
  resident: [arg0]  # The weights stay on the device between calls.
target: upmem-server
space: default
objective: simulated
search: {trials: 32, seed: 0, jobs: 1, sampler: auto}
output: runs/layer
