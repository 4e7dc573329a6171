"""Write one whole transformer block as an ONNX file, with seeded weights.

python experiments/workloads/transformer_block.py
autosched tune experiments/workloads/transformer_block.yaml
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def transformer_block(width: int = 256, heads: int = 4) -> onnx.ModelProto:
    """Attention and a GELU network, each after a layer norm and inside a residual connection."""
    generator = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    initializers: list[onnx.TensorProto] = []

    def constant(name: str, data: Any, dtype: type = np.float32) -> str:
        initializers.append(numpy_helper.from_array(np.asarray(data, dtype), name))
        return name

    def node(op: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def norm(name: str, x: str) -> str:
        scale = constant(f"{name}_scale", generator.normal(1, 0.1, width))
        bias = constant(f"{name}_bias", generator.normal(0, 0.1, width))
        return node("LayerNormalization", name, x, scale, bias)

    def linear(name: str, x: str, rows: int, columns: int) -> str:
        weight = constant(f"{name}_weight", generator.normal(0, rows**-0.5, (rows, columns)))
        bias = constant(f"{name}_bias", generator.normal(0, 0.1, columns))
        return node("Add", name, node("MatMul", f"{name}_product", x, weight), bias)

    def by_head(name: str, x: str, order: list[int]) -> str:
        split = node("Reshape", f"{name}_split", linear(name, x, width, width), "split_shape")
        return node("Transpose", f"{name}_heads", split, perm=order)

    constant("split_shape", [0, 0, heads, -1], np.int64)
    normed = norm("first_norm", "x")
    query, value = (by_head(name, normed, [0, 2, 1, 3]) for name in ("query", "value"))
    scores = node("MatMul", "scores", query, by_head("key", normed, [0, 2, 3, 1]))
    scaled = node("Mul", "scaled", scores, constant("scale", (width // heads) ** -0.5))
    context = node("MatMul", "context", node("Softmax", "attention", scaled), value)
    tokens = node("Transpose", "by_token", context, perm=[0, 2, 1, 3])
    merged = node("Reshape", "merged", tokens, node("Shape", "shape", "x"))
    middle = node("Add", "middle", "x", linear("projected", merged, width, width))
    hidden = node("Gelu", "hidden", linear("up", norm("second_norm", middle), width, 4 * width))
    node("Add", "y", middle, linear("down", hidden, 4 * width, width))

    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", "sequence", width])
        for name in "xy"
    )
    graph = helper.make_graph(nodes, "transformer_block", [x], [y], initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


if __name__ == "__main__":
    path = Path(__file__).with_suffix(".onnx")
    onnx.save(transformer_block(), path)
    print(path)
