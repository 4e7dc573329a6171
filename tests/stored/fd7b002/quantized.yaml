workload:
  file: quantized.onnx
objective: device
space:
  base: hybrid
  pin: {op1: device}
search:
  trials: 3
