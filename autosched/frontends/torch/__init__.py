"""The PyTorch front end. PyTorch exports a model to ONNX, which the ONNX front end translates."""
