base:
  workload:
    file: ./quantized.onnx
  objective: device
  search:
    trials: '2'
  target: upmem-rank
  space: default
grid:
  target.dpu.count:
  - '8'
  - '64'
folder: ../..
output: .
