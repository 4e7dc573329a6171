workload:
  file: /gone/project/quantized.onnx
  resident: []
target: upmem-rank
space: default
objective: device
verify: true
search:
  trials: 3
  seed: 0
  jobs: 1
  sampler: auto
  timeout: null
  trial_timeout: null
  trial_memory: null
compare: {}
output: .
