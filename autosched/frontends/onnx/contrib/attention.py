"""`MultiHeadAttention`, and `Attention` and `QAttention`, which also project their input."""

import numpy as np

from autosched.frontends.onnx.caches import positions_from
from autosched.frontends.onnx.checking import check_shape, count_of
from autosched.frontends.onnx.contrib.fused import biased
from autosched.frontends.onnx.contrib.quantized import float_product
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.heads import (
    BATCH,
    KEY,
    QUERY,
    Adjustment,
    added_bias,
    appended,
    as_cache,
    attend,
    split_heads,
    split_packed,
    window_mask,
)
from autosched.frontends.onnx.nests import concat, part, reshape, take
from autosched.frontends.onnx.promises import promise
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.standard import apply
from autosched.frontends.onnx.values import INT64, Node, Value

_ATTRIBUTES = ("num_heads", "scale", "mask_filter_value", "unidirectional")
_FIXED = {"do_rotary": 0, "past_present_share_buffer": 0}


def _padding_mask(node: Node, mask: Value, batch: int, length: int) -> Adjustment:
    """A mask holds a flag for each key, or each sample's number of tokens."""
    penalty = node.get("mask_filter_value", -10000)

    def by_flag(score: Scalar, flag: Scalar) -> Scalar:
        return (flag > 0).select(score, score + penalty)

    def by_count(score: Scalar, count: Scalar) -> Scalar:
        return (score.counter(KEY) < count.to(INT64)).select(score, score + penalty)

    if mask.shape == (batch,):
        promise(mask, 0, length)
        return Adjustment((mask, [BATCH]), by_count)
    if mask.rank not in (2, 3) or mask.shape[-1] != length:
        raise ValueError(f"a mask of the shape {list(mask.shape)} is not supported")
    return Adjustment((mask, [BATCH, KEY] if mask.rank == 2 else [BATCH, QUERY, KEY]), by_flag)


def _attended(
    node: Node, queries: Value, keys: Value, values: Value, mask: Value | None, bias: Value | None
) -> Value:
    (batch, count, heads, _), length = queries.shape, keys.shape[2]
    adjustments = [added_bias(bias, heads)] if bias else []
    if mask:
        adjustments.append(_padding_mask(node, mask, batch, length))
    if node.get("unidirectional") and count > 1:
        positions = positions_from(Value.constant([length - count]), count)
        adjustments.append(window_mask(positions, None, 0))
    return attend(queries, keys, values, node.get("scale") or None, adjustments)


def _self_attention(
    node: Node, packed: Value, mask: Value | None, past: Value | None, bias: Value | None
) -> list[Value]:
    """The past and the present each hold keys and values, along a first axis."""
    heads = count_of(node, "num_heads")
    widths = node.get("qkv_hidden_sizes") or [packed.shape[-1] // 3] * 3
    queries, *new = (split_heads(x, heads) for x in split_packed(packed, widths))
    if past:
        check_shape(past, "past", 2, None, None, None, None)
    keys, values = (
        appended(past and take(past, Value.constant(n), 0), as_cache(x)) for n, x in enumerate(new)
    )
    y = _attended(node, queries, keys, values, mask, bias)
    if not node.wants(1):
        return [y]
    return [y, concat([reshape(x, (1, *x.shape)) for x in (keys, values)], 0)]


def _attention(node: Node) -> list[Value]:
    packed = biased(apply("MatMul", node[0], node[1]), node.optional(2))
    return _self_attention(node, packed, *map(node.optional, (3, 4, 5)))


def _quantized_attention(node: Node) -> list[Value]:
    packed = float_product(*(node.optional(n) for n in (0, 1, 3, 4, 6, 7, 2)))
    return _self_attention(node, packed, node.optional(5), node.optional(8), None)


def _multi_head_attention(node: Node) -> list[Value]:
    """Keys and values of four axes are a cache already, and get no bias."""
    if node[0].rank != 3 or node.optional(2) is None:
        raise ValueError("packed queries, keys and values are not supported")
    heads, parts = count_of(node, "num_heads"), [node[0], node[1], node[2]]
    if bias := node.optional(3):
        widths = [x.shape[-1] * (heads if x.rank == 4 else 1) for x in parts]
        check_shape(bias, "bias", sum(widths))
        ends = np.cumsum([0, *widths]).tolist()
        parts = [
            x if x.rank == 4 else biased(x, part(bias, {0: range(*ends[n : n + 2])}))
            for n, x in enumerate(parts)
        ]
    queries = split_heads(parts[0], heads)
    new = [x if x.rank == 4 else as_cache(split_heads(x, heads)) for x in parts[1:]]
    check_shape(new[0], "key heads", None, heads, None, None)
    if node.get("unidirectional") and new[0].shape[2] != queries.shape[1]:
        raise ValueError("unidirectional is supported only with as many new keys as queries")
    if node[1].rank == 4 and node.optional(6):
        raise ValueError("a past is not supported beside keys of four axes")
    keys, values = (appended(node.optional(6 + n), x) for n, x in enumerate(new))
    return [
        _attended(node, queries, keys, values, node.optional(4), node.optional(5)),
        keys,
        values,
    ]


OPS = {
    "Attention": ContribOp(
        _attention,
        6,
        (*_ATTRIBUTES, "qkv_hidden_sizes"),
        _FIXED | {"rotary_embedding_dim": 0},
        ("past_sequence_length",),
    ),
    "MultiHeadAttention": ContribOp(
        _multi_head_attention, 8, _ATTRIBUTES, further=("past_sequence_length", "cache_indirection")
    ),
    "QAttention": ContribOp(_quantized_attention, 9, _ATTRIBUTES, _FIXED),
}
