"""ONNX models as linalg on tensors. Only `reader` may be imported without the onnx package."""
