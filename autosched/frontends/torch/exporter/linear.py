"""Linear layers with weights of 8 bits, which quantize their input in each call."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from autosched.frontends.torch.export_folder import DOMAIN, LARGEST_INTEGER, LEAST_PEAK


def quantize_linear_layers(model: nn.Module) -> None:
    for path in [path for path, x in model.named_modules() if isinstance(x, nn.Linear | Conv1D)]:
        if type(layer := model.get_submodule(path)) not in (nn.Linear, Conv1D):
            raise ValueError(f"{path} is a {type(layer).__name__}, which i8 cannot quantize")
        model.set_submodule(path, QuantizedLinear(layer))


class QuantizedLinear(nn.Module):
    """It is exported as the ops that `frontends/torch/quantization.py` translates."""

    weight_i8: Tensor
    weight_scale: Tensor

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        weight = layer.get_parameter("weight").detach()
        integers, peaks = _quantized(weight.T if isinstance(layer, Conv1D) else weight)
        self.register_buffer("weight_i8", integers.contiguous())
        self.register_buffer("weight_scale", peaks / LARGEST_INTEGER)
        self.bias = dict(layer.named_parameters()).get("bias")

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self._as_onnx(x)
        integers, peaks = _quantized(x)
        totals = nn.functional.linear(integers.int(), self.weight_i8.int())
        y = totals.float() * (peaks[..., None] / LARGEST_INTEGER * self.weight_scale)
        return y if self.bias is None else y + self.bias

    def _as_onnx(self, x: Tensor) -> Tensor:
        """The optimizer merges the `Quantize` nodes of layers that have the same input."""
        quantized = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::Quantize", [x], dtypes=[torch.int8, x.dtype], shapes=[x.shape, x.shape[:-1]]
        )
        biases = [] if self.bias is None else [self.bias]
        return torch.onnx.ops.symbolic(
            f"{DOMAIN}::QuantizedLinear",
            [*(y.to(x.device) for y in quantized), self.weight_i8, self.weight_scale, *biases],
            dtype=x.dtype,
            shape=[*x.shape[:-1], len(self.weight_i8)],
        ).to(x.device)


def _quantized(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return each row as integers, and the largest size in each row."""
    if x.is_meta:  # Arithmetic on tensors without data is slow.
        return x.new_empty(x.shape, dtype=torch.int8), x.new_empty(x.shape[:-1])
    peaks = x.abs().amax(-1)
    shares = x / peaks.clamp(min=LEAST_PEAK)[..., None]
    return shares.mul_(LARGEST_INTEGER).round_().to(torch.int8), peaks
