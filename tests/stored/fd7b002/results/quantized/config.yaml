workload:
  file: ../../quantized.onnx
  resident: []
target: upmem-rank
space:
  allow:
  - split_reduction
  - pad
  - share
  - fuse
  - unroll
  - narrow
  - host
  factors: any
  units: {}
  min_occupancy: 0.75
  split_floats: true
  pin:
    op1: device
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
  start_from: []
compare: {}
output: .
