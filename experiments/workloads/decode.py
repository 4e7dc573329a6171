"""One decode step of a Llama-like layer with a KV cache, as an ONNX model with random weights.

python experiments/workloads/decode.py OUT.onnx [WIDTH [CACHED_TOKENS [dynamic|float|int4|int4-i8]]]

The defaults are the sizes of a 7B model. `dynamic` has i8 weights and quantizes the activations,
`float` has i8 weights and float activations, and `int4` has `MatMulNBits`. `int4-i8` adds
`accuracy_level=4`, which rounds the activations to 8 bits. The inputs are the token, the cached
keys and the cached values; the outputs are the token, and its key and value.
"""

import sys
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HEAD, BLOCK = 128, 32


class Graph:
    def __init__(self, weights: str) -> None:
        self.weights, self.random = weights, np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def node(self, op: str, name: str, *inputs: object, outputs: int = 1, **attributes: Any) -> Any:
        """An input that is no name becomes an initializer."""
        names = [x if isinstance(x, str) else f"{name}.{n}" for n, x in enumerate(inputs)]
        for x, given in zip(inputs, names, strict=True):
            if not isinstance(x, str):
                self.initializers.append(numpy_helper.from_array(np.asarray(x), given))
        results = [f"{name}_out{n or ''}" for n in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, name, **attributes))
        return results if outputs > 1 else results[0]

    def linear(self, name: str, x: str, depth: int, columns: int) -> str:
        if self.weights in ("int4", "int4-i8"):
            packed = self.random.integers(0, 256, (columns, depth // BLOCK, BLOCK // 2), np.uint8)
            scales = self.scales(columns * depth // BLOCK, 4 * depth**0.5)
            sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
            sizes |= {"accuracy_level": 4} if self.weights == "int4-i8" else {}
            return self.node(
                "MatMulNBits", name, x, packed, scales, domain="com.microsoft", **sizes
            )
        # With weights of 7 bits, onnxruntime's products do not saturate on any processor.
        weights = self.random.integers(-63, 64, (depth, columns), np.int8)
        scales = self.scales(columns, 32 * depth**0.5)
        if self.weights == "float":
            wide = self.node("DequantizeLinear", f"{name}.weight", weights, scales, axis=1)
            return self.node("MatMul", name, x, wide)
        narrow, scale, zero = self.node("DynamicQuantizeLinear", f"{name}.quantize", x, outputs=3)
        total = self.node("MatMulInteger", name, narrow, weights, zero)
        total = self.node("Cast", f"{name}.cast", total, to=TensorProto.FLOAT)
        return self.node(
            "Mul", f"{name}.scale", total, self.node("Mul", f"{name}.scales", scale, scales)
        )

    def scales(self, count: int, divisor: float) -> np.ndarray:
        return (self.random.uniform(0.5, 1, count) / divisor).astype(np.float32)

    def norm(self, name: str, x: str, width: int) -> str:
        mean = self.node(
            "ReduceMean", f"{name}.mean", self.node("Mul", f"{name}.square", x, x), axes=[-1]
        )
        root = self.node(
            "Sqrt", f"{name}.root", self.node("Add", f"{name}.eps", mean, np.float32(1e-5))
        )
        return self.node(
            "Mul", name, self.node("Div", f"{name}.div", x, root), self.scales(width, 1)
        )


def decode_step(width: int = 4096, cached: int = 512, weights: str = "dynamic") -> onnx.ModelProto:
    g, heads, hidden = Graph(weights), width // HEAD, width * 43 // 16 // BLOCK * BLOCK
    x = g.norm("input_norm", "token", width)
    q, k, v = (
        g.node("Reshape", f"{n}_heads", g.linear(f"{n}_proj", x, width, width), [1, heads, 1, HEAD])
        for n in "qkv"
    )
    keys = g.node("Concat", "keys", "past_keys", k, axis=2)
    values = g.node("Concat", "values", "past_values", v, axis=2)
    scores = g.node("MatMul", "scores", q, g.node("Transpose", "keys_t", keys, perm=[0, 1, 3, 2]))
    scores = g.node("Mul", "scaled", scores, np.float32(HEAD**-0.5))
    mixed = g.node("MatMul", "mix", g.node("Softmax", "softmax", scores), values)
    mixed = g.node("Reshape", "merge", mixed, [1, width])
    y = g.node("Add", "residual", "token", g.linear("o_proj", mixed, width, width))
    x = g.norm("post_norm", y, width)
    gate, up = (g.linear(f"{name}_proj", x, width, hidden) for name in ("gate", "up"))
    gated = g.node(
        "Mul", "gated", g.node("Mul", "silu", gate, g.node("Sigmoid", "sigmoid", gate)), up
    )
    y = g.node("Add", "output", y, g.linear("down_proj", gated, hidden, width))
    cache, row = [1, heads, cached, HEAD], [1, heads, 1, HEAD]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in side]
        for side in (
            [("token", [1, width]), ("past_keys", cache), ("past_values", cache)],
            [(y, [1, width]), (k, row), (v, row)],
        )
    )
    graph = helper.make_graph(g.nodes, "decode", inputs, outputs, g.initializers)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=9, opset_imports=opsets)


if __name__ == "__main__":
    onnx.save(decode_step(*map(int, sys.argv[2:4]), *sys.argv[4:]), sys.argv[1])
