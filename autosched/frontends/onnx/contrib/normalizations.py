"""Layer normalizations, with the sums and lookups that come before them."""

import numpy as np

from autosched.frontends.onnx.checking import check_shape
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.nests import reduce
from autosched.frontends.onnx.promises import promise
from autosched.frontends.onnx.standard import apply
from autosched.frontends.onnx.values import INT32, Node, Value

_EPSILON = 1e-12


def _simplified(node: Node) -> Value:
    return apply("RMSNormalization", node[0], node[1], **node.attributes)


def _skip(node: Node) -> list[Value | None]:
    """The second and third outputs are statistics for training."""
    is_simplified = node.op == "SkipSimplifiedLayerNormalization"
    bias = node.optional(3 if is_simplified else 4)
    total = apply("Sum", node[0], node[1], *[bias] if bias else [])
    epsilon = node.get("epsilon", _EPSILON)
    if is_simplified:
        y = apply("RMSNormalization", total, node[2], epsilon=epsilon)
    else:
        y = apply("LayerNormalization", total, node[2], node.optional(3), epsilon=epsilon)
    return [y, None, None, total]


def _embed(node: Node) -> list[Value | None]:
    """The second output counts the ones in each row of the mask."""
    is_quantized, tokens, mask = node.op.startswith("Q"), node[0], node.optional(7)
    positions = None if is_quantized else node.optional(8)

    def real(n: int, keys: Value | None = None) -> Value:
        """Return a parameter, or rows of it. A quantized one has a scale and a zero point."""
        x = apply("Gather", node[n], keys) if keys else node[n]
        return apply("DequantizeLinear", x, node[n + 6], node[n + 11]) if is_quantized else x

    check_shape(tokens, "input_ids", None, None)
    batch, length = tokens.shape
    rows = [real(2, tokens), real(3, positions or Value.constant(np.arange(length)))]
    if node.optional(1) or node.optional(4):
        rows.append(real(4, node[1]))
    total = apply("Sum", *rows)
    y = apply("LayerNormalization", total, real(5), real(6), epsilon=node.get("epsilon", _EPSILON))
    if mask is None or not node.wants(1):
        return [y, Value.constant(np.zeros(batch, INT32)), total]
    check_shape(mask, "mask", batch, length)
    promise(mask, 0, 1)
    return [y, reduce("+", [1], lambda x: x.equals(1).to(INT32), mask)[0], total]


SIMPLIFIED = ContribOp(_simplified, 2, ("axis", "epsilon", "stash_type"))
OPS = {
    # On a CPU, each mask_index_type gives the same index.
    "EmbedLayerNormalization": ContribOp(_embed, 9, ("epsilon", "mask_index_type")),
    "QEmbedLayerNormalization": ContribOp(_embed, 18, ("epsilon",)),
    "SkipLayerNormalization": ContribOp(_skip, 5, ("epsilon",)),
    "SkipSimplifiedLayerNormalization": ContribOp(_skip, 4, ("epsilon",)),
}
