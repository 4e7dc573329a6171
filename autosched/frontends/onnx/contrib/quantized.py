"""The ops on 8-bit integers that onnxruntime's quantizer writes.

A `QLinear` op is its standard op, between the conversions of its operands and of its result.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from autosched.frontends.onnx.checking import check_shape
from autosched.frontends.onnx.contractions import centred_product, matmul
from autosched.frontends.onnx.contrib.fused import biased
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nests import concat, pointwise
from autosched.frontends.onnx.quantization import dequantizing, saturated, single, zero_point
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.standard import OPS as STANDARD_OPS
from autosched.frontends.onnx.standard import apply
from autosched.frontends.onnx.values import FLOAT, DType, Encoding, Node, Value, listed

_POOL = ("auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides")


def _parameters(node: Node, position: int, dtype: DType) -> tuple[Value, Value]:
    """Return the scale at a position, and the zero point that follows it."""
    scale, zero = single(node[position]), zero_point(node, position + 1, dtype)
    if prod(scale.shape) * prod(zero.shape) != 1:
        raise ValueError(f"its scale '{scale.name}' and its zero point must be one number each")
    return scale, zero


def _real(node: Node, position: int) -> Value:
    """Return an operand as floats, which the nest that reads it converts for itself."""
    x = node[position]
    scale, zero = _parameters(node, position + 1, x.dtype)
    return Value(FLOAT, x.shape, encoding=Encoding((x, scale, zero), dequantizing(FLOAT, zero)))


def _quantized(y: Value, node: Node, position: int, dtype: DType) -> Value:
    return apply("QuantizeLinear", y, *_parameters(node, position, dtype))


def _on_reals(op: str, *positions: int, attributes: Sequence[str] = ()) -> ContribOp:
    """The operands at `positions` each have a scale and a zero point, and the result's follow."""

    def translate(node: Node) -> Value:
        operands = [*node.inputs[: positions[0]], *(_real(node, n) for n in positions)]
        y = apply(op, *operands, **node.attributes)
        return _quantized(y, node, positions[-1] + 3, node[positions[0]].dtype)

    return ContribOp(translate, positions[-1] + 5, attributes)


def _pool(node: Node) -> Value:
    x = apply("DequantizeLinear", node[0], *_parameters(node, 1, node[0].dtype))
    y = apply(node.op.removeprefix("QLinear"), x, **node.attributes)
    return _quantized(y, node, 3, node[0].dtype)


def _softmax(node: Node) -> Value:
    """onnxruntime rounds the number of steps in the result's unit down to a whole one."""
    softmax = replace(node, op="Softmax", opset=node.get("opset"), inputs=[_real(node, 0)])
    softmax = replace(softmax, attributes={"axis": node.get("axis", -1)})
    (y,) = listed(STANDARD_OPS["Softmax"](softmax))
    return pointwise(
        lambda p, scale, zero: saturated(p * (1 / scale).call("Floor"), zero),
        y,
        *_parameters(node, 3, node[0].dtype),
    )


def _concat(node: Node) -> Value:
    positions = range(2, len(node.inputs), 3)
    parts = [_quantized(_real(node, n), node, 0, node[n].dtype) for n in positions]
    return concat(parts, node.get("axis"))


def _gemm(node: Node) -> Value:
    """Without a scale for the result, that is a float."""
    a, b, alpha = node[0], node[3], node.get("alpha", 1)
    for x, what in ((a, "A"), (b, "B")):
        check_shape(x, what, None, None)
    swapped = bool(node.get("transA")), bool(node.get("transB"))
    a_scale, a_zero = _parameters(node, 1, a.dtype)
    b_zero = zero_point(node, 5, b.dtype)
    if swapped[1] and b_zero.rank:
        b_zero = apply("Unsqueeze", b_zero, axes=[1])
    term = centred_product(a_zero, b_zero)
    total = biased(matmul(a, b, term, (a_zero, b_zero), swapped), node.optional(6))
    if node.optional(7) is None:
        return pointwise(lambda t, r, s: t.to(FLOAT) * (alpha * r * s), total, a_scale, node[4])

    def requantized(t: Scalar, r: Scalar, s: Scalar, scale: Scalar, zero: Scalar) -> Scalar:
        return saturated(t.to(FLOAT) * (alpha * r * s / scale), zero)

    return pointwise(requantized, total, a_scale, node[4], *_parameters(node, 7, a.dtype))


def float_product(*inputs: Value | None) -> Value:
    """Return `MatMulIntegerToFloat` of two matrices, their scales and zero points, and a bias."""
    a, b, a_scale, b_scale, a_zero, b_zero, bias = (*inputs, *[None] * 7)[:7]
    if not (a_scale and b_scale):
        raise ValueError("a scale is missing")
    total = apply("MatMulInteger", a, b, a_zero, b_zero)
    y = pointwise(
        lambda t, r, s: (t.to(FLOAT) * (r.to(FLOAT) * s.to(FLOAT))).to(r.dtype),
        total,
        single(a_scale),
        single(b_scale),
    )
    return biased(y, bias)


def _dynamic_matmul(node: Node) -> Value:
    quantize = STANDARD_OPS["DynamicQuantizeLinear"]
    a, scale, zero = listed(quantize(replace(node, inputs=[node[0]])))
    return float_product(a, node[1], scale, node[2], zero, node.optional(3), node.optional(4))


OPS = {
    "DynamicQuantizeMatMul": ContribOp(_dynamic_matmul, 5),
    "MatMulIntegerToFloat": ContribOp(lambda node: float_product(*node.inputs), 7),
    "QGemm": ContribOp(_gemm, 9, ("alpha", "transA", "transB")),
    "QLinearAdd": _on_reals("Add", 0, 3),
    "QLinearAveragePool": ContribOp(_pool, 5, _POOL, {"channels_last": 0}),
    "QLinearConcat": ContribOp(_concat, None, ("axis",)),
    "QLinearGlobalAveragePool": ContribOp(_pool, 5, fixed={"channels_last": 0}),
    "QLinearLeakyRelu": _on_reals("LeakyRelu", 0, attributes=["alpha"]),
    "QLinearMul": _on_reals("Mul", 0, 3),
    "QLinearSigmoid": _on_reals("Sigmoid", 0),
    "QLinearSoftmax": ContribOp(_softmax, 5, ("axis", "opset")),
    "QLinearWhere": _on_reals("Where", 1, 4),
}
