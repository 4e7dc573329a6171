"""Activations and products that onnxruntime's optimizer has joined with their neighbours."""

from autosched.frontends.onnx.contractions import matmul
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nests import pointwise
from autosched.frontends.onnx.standard import apply
from autosched.frontends.onnx.values import Node, Value


def biased(x: Value, bias: Value | None) -> Value:
    return x if bias is None else apply("Add", x, bias)


def _gelu(node: Node) -> Value:
    approximate = "tanh" if node.op == "FastGelu" else "none"
    return apply("Gelu", biased(node[0], node.optional(1)), approximate=approximate)


def _fused_matmul(node: Node) -> Value:
    swapped = bool(node.get("transA")), bool(node.get("transB"))
    y, alpha = matmul(node[0], node[1], swapped=swapped), node.get("alpha", 1)
    return y if alpha == 1 else pointwise(lambda x: x * alpha, y)


OPS = {
    "BiasGelu": ContribOp(_gelu, 2),
    "FastGelu": ContribOp(_gelu, 2),
    "FusedMatMul": ContribOp(
        _fused_matmul, 2, ("alpha", "transA", "transB"), {"transBatchA": 0, "transBatchB": 0}
    ),
    "Gelu": ContribOp(_gelu, 1),
    "QuickGelu": ContribOp(
        lambda node: apply("Swish", node[0], alpha=node.get("alpha", 1.702)), 1, ("alpha",)
    ),
}
