base:
  workload:
    file: quantized.onnx
  objective: device
  search:
    trials: 2
grid:
  target.dpu.count: [8, 64]
