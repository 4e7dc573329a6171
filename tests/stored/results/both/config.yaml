workload:
  einsum: ik,k->i
  sizes:
    i: 64
    k: 32
  dtype: i32
  accumulate: i32
  resident: []
target: upmem-rank
space: default
objective: both
verify: true
search:
  trials: 4
  seed: 0
  jobs: 1
  sampler: auto
  timeout: null
  trial_timeout: null
  trial_memory: null
compare: {}
output: .
