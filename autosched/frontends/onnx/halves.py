"""Keeping the statistics of float16 and bfloat16 tensors in float, as runtimes do."""

from dataclasses import replace

from autosched.frontends.onnx.elementwise import cast
from autosched.frontends.onnx.values import Node, Translation, Value, listed
from autosched.ir.dtypes import wide_dtype

_USE_THEIR_SUMS = {
    *("AveragePool", "GlobalAveragePool", "LpPool", "LRN", "Softmax", "LogSoftmax"),
    *("ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "LpNormalization"),
    *("BatchNormalization", "GroupNormalization", "InstanceNormalization"),
    *("LayerNormalization", "RMSNormalization"),
}
"""The ops with a sum or an epsilon that a half may not hold, even where it holds their result."""


def translate_wide(translation: Translation, node: Node) -> list[Value]:
    """Translate a node, between two casts if its intermediate values need more than a half."""
    if node.op not in _USE_THEIR_SUMS:
        return listed(translation(node))
    inputs = [value and _extended(value) for value in node.inputs]
    first, *others = listed(translation(replace(node, inputs=inputs)))
    like = node[1] if node.op == "RMSNormalization" else node[0]
    return [cast(first, like.dtype), *others]


def _extended(value: Value) -> Value:
    dtype = wide_dtype(value.dtype)
    if value.data is not None and dtype != value.dtype:
        return Value.constant(value.data.astype(dtype), value.name)
    return cast(value, dtype)
