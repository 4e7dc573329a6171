"""`GroupQueryAttention`, whose cache either grows or has a fixed size."""

from math import prod

import numpy as np

from autosched.frontends.onnx.caches import positions_from, write_rows
from autosched.frontends.onnx.checking import check_shape, count_of
from autosched.frontends.onnx.contrib.rotary import angles_at, rotated
from autosched.frontends.onnx.contrib.signatures import ContribOp
from autosched.frontends.onnx.heads import (
    Adjustment,
    added_bias,
    appended,
    as_cache,
    attend,
    softcap,
    split_heads,
    split_packed,
    window_mask,
)
from autosched.frontends.onnx.nests import pad, part, reshape
from autosched.frontends.onnx.promises import promise, promise_count
from autosched.frontends.onnx.values import Node, Value

_PAST_KEY, _PAST_VALUE, _SEQLENS, _TOTAL, _COS, _SIN, _POSITION_IDS, _BIAS = range(3, 11)


def _group_query_attention(node: Node) -> list[Value]:
    if node.get("smooth_softmax", -1) > 0:
        raise ValueError("smooth_softmax is not supported")
    queries, keys, values = _heads(node)
    pasts = [node.optional(_PAST_KEY), node.optional(_PAST_VALUE)]
    if any(pasts):
        check_shape(node[_PAST_KEY], "past_key", keys.shape[0], keys.shape[2], None, keys.shape[3])
        check_shape(node[_PAST_VALUE], "past_value", *node[_PAST_KEY].shape)
        if {node[_PAST_KEY].dtype, node[_PAST_VALUE].dtype} != {keys.dtype}:
            raise ValueError(f"its cache must be {keys.dtype}, as its keys are")
    count, cached = queries.shape[1], pasts[0].shape[2] if pasts[0] else 0
    total = _most_tokens(node, count, cached)
    grows = total > cached
    positions = _positions(node, queries, total if grows else count, total)
    if node.get("do_rotary"):
        angles = angles_at(_rotary_positions(node, positions, total), node[_COS], node[_SIN])
        queries, keys = (
            rotated(x, angles, bool(node.get("rotary_interleaved"))) for x in (queries, keys)
        )
    keys, values = (
        write_rows(past, as_cache(new), positions, 2)
        if past and not grows
        else appended(past, as_cache(new))
        for past, new in zip(pasts, (keys, values), strict=True)
    )
    adjustments = _adjustments(node, positions, keys, sees_all=grows and count == 1)
    return [attend(queries, keys, values, node.get("scale") or None, adjustments), keys, values]


def _heads(node: Node) -> list[Value]:
    """Return the queries, keys and values, which may be packed in the first input."""
    groups = count_of(node, "kv_num_heads")
    counts = count_of(node, "num_heads"), groups, groups
    if node.optional(1) or node.optional(2):
        parts = [node[0], node[1], node[2]]
    else:
        parts = split_packed(node[0], [node[0].shape[-1] // sum(counts) * n for n in counts])
    queries, keys, values = map(split_heads, parts, counts)
    for x, what in ((keys, "key heads"), (values, "value heads")):
        check_shape(x, what, *queries.shape[:2], groups, queries.shape[3])
    return [queries, keys, values]


def _most_tokens(node: Node, count: int, cached: int) -> int:
    """Return how many tokens a sample may have after this step. The cache grows to hold them."""
    given = node[_TOTAL]
    if given.number is not None:
        total = int(given.number)
        if total != cached + count and not count <= total <= cached:
            raise ValueError(
                f"its total_sequence_length is {total}; it must be the {cached} cached tokens "
                f"plus the {count} new ones, or fit into the cache"
            )
        return total
    present = node.stated[1] if len(node.stated) > 1 else None
    if present and present[2:3] == [cached]:
        promise(given, count, cached)
        return cached
    if not promise(given, cached + count, cached + count):
        raise ValueError("its total_sequence_length must be an input, or follow from shapes")
    return cached + count


def _positions(node: Node, queries: Value, fewest: int, most: int) -> Value:
    """Return the place of each new token in the cache. `seqlens_k` holds that of the last."""
    (batch, count, *_), last = queries.shape, node[_SEQLENS]
    if prod(last.shape) != batch:
        raise ValueError(f"its seqlens_k must have the shape [{batch}], not {list(last.shape)}")
    is_certain = promise_count(last, fewest - 1, most - 1)
    if fewest == most and is_certain:
        last = Value.constant(np.full(batch, most - 1))
    elif fewest == most:
        raise ValueError(
            f"its seqlens_k must be {most - 1}, which can be checked only of a constant, "
            f"an input, or the sum of a mask of {most} tokens"
        )
    return positions_from(reshape(last, [batch]), count, 1 - count)


def _rotary_positions(node: Node, positions: Value, total: int) -> Value:
    """onnxruntime takes the first of the `position_ids` as the start of a whole prompt."""
    if (given := node.optional(_POSITION_IDS)) is None:
        return positions
    check_shape(given, "position_ids", *positions.shape)
    if (count := positions.shape[1]) == total:
        return positions_from(part(reshape(given, [-1]), {0: range(1)}), count)
    if count > 1 and node[_TOTAL].number is None and total == node[_PAST_KEY].shape[2]:
        raise ValueError("position_ids of several tokens need a constant total_sequence_length")
    promise(given, 0, node[_COS].shape[0] - 1)
    return given


def _adjustments(node: Node, positions: Value, keys: Value, sees_all: bool) -> list[Adjustment]:
    (_, groups, length, _), found = keys.shape, list[Adjustment]()
    if node.get("softcap", 0) > 0:
        found.append(softcap(node.get("softcap")))
    if bias := node.optional(_BIAS):
        check_shape(bias, "attention_bias", None, None, positions.shape[1], None)
        found.append(added_bias(pad(bias, [(0, 0)] * 3 + [(0, length - bias.shape[3])]), groups))
    has_window = node.get("local_window_size", -1) != -1
    window = count_of(node, "local_window_size") if has_window else length
    if window < length or not sees_all:
        found.append(window_mask(positions, window - 1 if window < length else None, 0))
    return found


OPS = {
    "GroupQueryAttention": ContribOp(
        _group_query_attention,
        11,
        (
            *("num_heads", "kv_num_heads", "scale", "softcap", "local_window_size"),
            *("do_rotary", "rotary_interleaved"),
            *("qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"),  # Their weights are refused.
            "smooth_softmax",
        ),
        {"causal": 1, "qk_output": 0, "sliding_window_cache": 0}
        | {"k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0},
        ("head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"),
    )
}
