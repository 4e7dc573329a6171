workload:
  file: model.onnx
objective: device
search:
  trials: 6
