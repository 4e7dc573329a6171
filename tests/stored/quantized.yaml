workload:
  file: quantized.onnx
objective: device
search:
  trials: 3
