workload:
  file: resize.onnx
objective: device
search:
  trials: 3
