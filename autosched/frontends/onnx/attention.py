"""ONNX's own `Attention`. The graph that defines it would scale and repeat the whole cache."""

import numpy as np

from autosched.frontends.onnx.caches import positions_from
from autosched.frontends.onnx.checking import check_shape, count_of
from autosched.frontends.onnx.elementwise import cast
from autosched.frontends.onnx.heads import (
    BATCH,
    KEY,
    Adjustment,
    added_bias,
    adjusted,
    appended,
    as_cache,
    mixed,
    scores_of,
    softcap,
    softmax,
    split_heads,
    window_mask,
)
from autosched.frontends.onnx.model import dtype_for
from autosched.frontends.onnx.nests import pad, reshape
from autosched.frontends.onnx.promises import promise
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import BOOL, Node, Translation, Value
from autosched.ir.dtypes import is_float

_MASK, _PAST_KEY, _PAST_VALUE, _LENGTHS = range(3, 7)


def _attention(node: Node) -> list[Value]:
    heads_first, dtype = node[0].rank == 4, node[0].dtype
    queries, keys, values = _heads(node)
    if node.optional(_PAST_KEY) or node.optional(_PAST_VALUE):
        keys, values = appended(node[_PAST_KEY], keys), appended(node[_PAST_VALUE], values)
    scores = scores_of(queries, keys, node.get("scale"), heads_first)
    batch, groups, members, count, _ = scores.shape
    caps = [softcap(node.get("softcap"))] if node.get("softcap", 0) > 0 else []
    masks = _masks(node, scores)
    logits = adjusted(scores, [*caps, *masks])
    if (code := node.get("softmax_precision")) and dtype_for(code) == np.float64:
        logits = cast(logits, dtype_for(code))
    weights = softmax(logits, dtype, may_mask_all=bool(masks))
    y = mixed(cast(weights, values.dtype), values, heads_first)
    y = reshape(y, (batch, groups * members, count, -1) if heads_first else (batch, count, -1))
    results = [cast(y, dtype), keys, values]
    if not node.wants(3):
        return results
    if (mode := node.get("qk_matmul_output_mode", 0)) not in range(4):
        raise ValueError(f"qk_matmul_output_mode must be from 0 to 3, not {mode}")
    stage = adjusted(scores, caps) if mode == 1 else {0: scores, 2: logits, 3: weights}[mode]
    return [*results, reshape(cast(stage, dtype), (batch, groups * members, count, -1))]


def _heads(node: Node) -> list[Value]:
    """Return the queries with split heads, and the new keys and values as a cache."""
    names = ("q_num_heads", "kv_num_heads", "kv_num_heads")
    if node[0].rank != 4:
        queries, *others = (split_heads(node[n], count_of(node, names[n])) for n in range(3))
        return [queries, *map(as_cache, others)]
    for n, name in enumerate(names):
        check_shape(node[n], f"input '{node[n].name}'", None, node.get(name), None, None)
    return [node[0], node[1], node[2]]


def _masks(node: Node, scores: Value) -> list[Adjustment]:
    (batch, groups, _, count, length), found = scores.shape, list[Adjustment]()
    if mask := node.optional(_MASK):
        if mask.dtype != BOOL and not is_float(mask.dtype):
            raise ValueError(f"a mask of {mask.dtype} is not supported")
        mask = reshape(mask, (1,) * (4 - mask.rank) + mask.shape)
        widths = [(0, 0)] * 3 + [(0, max(length - mask.shape[3], 0))]
        hidden = False if mask.dtype == BOOL else -np.inf
        found.append(added_bias(pad(mask, widths, hidden), groups))
    past, lengths = node.optional(_PAST_KEY), node.optional(_LENGTHS)
    if lengths:
        if past:
            raise ValueError("nonpad_kv_seqlen does not go with a past")
        check_shape(lengths, "nonpad_kv_seqlen", batch)
        promise(lengths, 0, length)
        found.append(Adjustment((lengths, [BATCH]), _hide_padding))
    before, after = (node.get(f"{side}_window_size", -1) for side in ("left", "right"))
    if min(before, after) < -1:
        raise ValueError("its window sizes must be from -1")
    after, first = 0 if node.get("is_causal") else after, past.shape[2] if past else 0
    if not lengths and first + after >= length - 1:
        after = -1  # Even the first query sees the last key.
    if max(before, after) >= 0:
        starts, shift = (lengths, -count) if lengths else (Value.constant([first]), 0)
        limits = (None if size < 0 else size for size in (before, after))
        found.append(window_mask(positions_from(starts, count, shift), *limits))
    return found


def _hide_padding(score: Scalar, length: Scalar) -> Scalar:
    return (score.counter(KEY) < length).select(score, -np.inf)


OPS: dict[str, Translation] = {"Attention": _attention}
