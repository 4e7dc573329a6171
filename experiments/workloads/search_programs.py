"""Programs of several ops, for the experiment on search quality."""

from autosched import builder as b


def gated_product() -> b.Tensor:
    x, w = b.tensor([1536, 256], "f32"), b.tensor([256], "f32")
    return b.maximum(x @ w + b.tensor([1536], "f32"), 0) * b.tensor([1536], "f32")


def standardized_rows() -> b.Tensor:
    x = b.tensor([1024, 192], "f32")
    centred = x - b.sum(x, 1, keepdims=True) / 192
    return centred / b.max(centred, 1, keepdims=True)
