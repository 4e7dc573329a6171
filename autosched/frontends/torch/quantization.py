"""The two ops of a linear layer in `i8`. Each is two computes, where ONNX's own would take five.

`exporter/linear.py` defines the same two in PyTorch.
"""

from autosched.frontends.onnx.contractions import matmul
from autosched.frontends.onnx.nests import pointwise, reduce
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import FLOAT, INT8, INT32, Node, Translation, Value
from autosched.frontends.torch.export_folder import DOMAIN, LARGEST_INTEGER, LEAST_PEAK


def _quantize(node: Node) -> list[Value]:
    """Return each row as integers, and its peak: the size for which the largest integer stands."""

    def rounded(value: Scalar, peak: Scalar) -> Scalar:
        return (value / peak.max(LEAST_PEAK) * LARGEST_INTEGER).call("RoundEven").to(INT8)

    x = node[0]
    peaks = reduce("max", [x.rank - 1], Scalar.__abs__, x)
    return [pointwise(rounded, x, peaks), peaks[0]]


def _quantized_linear(node: Node) -> Value:
    """The inputs are the results of `Quantize`, the weights, their scales, and perhaps a bias."""

    def scaled(total: Scalar, peak: Scalar, scale: Scalar, *bias: Scalar) -> Scalar:
        y = total.to(FLOAT) * (peak / LARGEST_INTEGER * scale)
        return y + bias[0] if bias else y

    x, peaks, weights, *by_channel = node.operands
    totals = matmul(x, weights, lambda a, b: a.to(INT32) * b.to(INT32), swapped=(False, True))
    return pointwise(scaled, totals, (peaks, range(peaks.rank)), *by_channel)


OPS: dict[tuple[str, str], Translation] = {
    (DOMAIN, "Quantize"): _quantize,
    (DOMAIN, "QuantizedLinear"): _quantized_linear,
}
