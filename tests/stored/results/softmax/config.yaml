workload:
  python: /gone/project/softmax.py:softmax
  sizes:
    i: 32
    j: 16
  dtype: f32
  resident: []
target: upmem-rank
space: default
objective: device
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
