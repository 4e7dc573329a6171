"""Scaled dot-product attention over heads, which all the attention ops come down to.

The query heads that share a key head are one more loop, so keys and values are never repeated.
"""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from autosched.frontends.onnx.checking import check_shape
from autosched.frontends.onnx.contractions import product
from autosched.frontends.onnx.nests import (
    Read,
    concat,
    nest,
    part,
    pointwise,
    reduce,
    reshape,
    same,
    transpose,
    widened,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import BOOL, DType, Value
from autosched.ir.dtypes import wide_dtype

BATCH, GROUP, MEMBER, QUERY, KEY = range(5)
"""The axes of the scores. A group is the query heads of one key head."""


class Adjustment(NamedTuple):
    """A change to each score before the softmax, such as a mask."""

    read: Read
    term: Callable[[Scalar, Scalar], Scalar]
    """The new score, given the old one and an element of the operand."""


def softcap(limit: float) -> Adjustment:
    def capped(score: Scalar, cap: Scalar) -> Scalar:
        return (score / cap.to(score.dtype)).call("Tanh") * cap.to(score.dtype)

    return Adjustment((Value.constant(np.float32(limit)), []), capped)


def window_mask(positions: Value, before: int | None, after: int | None) -> Adjustment:
    """Each query sees the keys that are at most so far from its position. None is no limit."""

    def masked(score: Scalar, position: Scalar) -> Scalar:
        age = position - score.counter(KEY)
        score = score if before is None else (age <= before).select(score, -np.inf)
        return score if after is None else (age >= -after).select(score, -np.inf)

    return Adjustment((positions, [BATCH, QUERY]), masked)


def added_bias(bias: Value, groups: int) -> Adjustment:
    """The bias has the axes batch, heads, queries and keys. A false in it hides a key."""

    def biased(score: Scalar, term: Scalar) -> Scalar:
        return score + term.to(score.dtype) if term.dtype != BOOL else term.select(score, -np.inf)

    check_shape(bias, "attention_bias", None, None, None, None)
    batch, heads, *rest = bias.shape
    grouped = reshape(bias, (batch, *((groups, -1) if heads > 1 else (1, 1)), *rest))
    return Adjustment((grouped, range(5)), biased)


def split_heads(x: Value, heads: int) -> Value:
    """Give each token's row one axis for the heads, and one for a head's elements."""
    if x.rank != 3 or x.shape[2] % heads:
        raise ValueError(f"the shape {list(x.shape)} is not [batch, tokens, {heads} x head size]")
    return reshape(x, (*x.shape[:2], heads, x.shape[2] // heads))


def split_packed(x: Value, widths: Sequence[int]) -> list[Value]:
    """Cut the last axis into queries, keys and values."""
    if x.rank != 3 or sum(widths) != x.shape[2]:
        raise ValueError(f"{list(x.shape)} does not split into queries, keys and values")
    return [part(x, {2: range(sum(widths[:n]), sum(widths[: n + 1]))}) for n in range(3)]


def as_cache(x: Value) -> Value:
    """Put the heads before the tokens."""
    return transpose(x, (0, 2, 1, 3))


def appended(past: Value | None, rows: Value) -> Value:
    if past is None:
        return rows
    check_shape(past, "past", *rows.shape[:2], None, rows.shape[3])
    return concat([past, rows], 2)


def attend(
    queries: Value,
    keys: Value,
    values: Value,
    scale: float | None,
    adjustments: Sequence[Adjustment],
) -> Value:
    """Return a row for each query. `queries` has split heads, and the others are as a cache."""
    scores = adjusted(scores_of(queries, keys, scale), adjustments)
    return reshape(mixed(softmax(scores, queries.dtype), values), (*queries.shape[:2], -1))


def scores_of(queries: Value, keys: Value, scale: float | None, heads_first: bool = False) -> Value:
    """The queries have their tokens before their heads, unless `heads_first`."""
    check_shape(queries, "queries", None, None, None, None)
    batch, size = queries.shape[0], queries.shape[3]
    heads, count = queries.shape[1:3] if heads_first else queries.shape[2:0:-1]
    check_shape(keys, "keys", batch, None, None, size)
    _, groups, length, _ = keys.shape
    if heads % groups:
        raise ValueError(f"{heads} query heads cannot share {groups} key heads")
    extents, inner = (batch, groups, heads // groups, count, length, size), KEY + 1
    loops = [*_query_axes(heads_first), inner]
    # Scaling comes first, since an unscaled score may overflow a half.
    factor = 1 / sqrt(size) if scale is None else scale
    queries = pointwise(widened(lambda x: x * factor), queries)
    queries = reshape(queries, [extents[loop] for loop in loops])
    return nest(
        [(queries, loops), (keys, [BATCH, GROUP, KEY, inner])], extents, range(inner), product
    )


def adjusted(scores: Value, adjustments: Sequence[Adjustment]) -> Value:
    """Halves become floats, which hold any mask's penalty."""

    def term(score: Scalar, *operands: Scalar) -> Scalar:
        score = score.to(wide_dtype(score.dtype))
        for adjustment, operand in zip(adjustments, operands, strict=True):
            score = adjustment.term(score, operand)
        return score

    return pointwise(term, scores, *(x.read for x in adjustments)) if adjustments else scores


def softmax(scores: Value, dtype: DType, may_mask_all: bool = False) -> Value:
    """With `may_mask_all`, a query whose keys are all masked gets weights of 0, and not NaN."""
    wide = wide_dtype(scores.dtype)

    def power(score: Scalar, top: Scalar) -> Scalar:
        return (score.to(wide) - top.to(wide)).call("Exp")

    def weight(score: Scalar, top: Scalar, total: Scalar) -> Scalar:
        share = (power(score, top) / total).to(dtype)
        return top.differs(-np.inf).select(share, 0) if may_mask_all else share

    top = reduce("max", [KEY], same, scores)
    return pointwise(weight, scores, top, reduce("+", [KEY], power, scores, top))


def mixed(weights: Value, values: Value, heads_first: bool = False) -> Value:
    """Sum the values by their weights. The result has its axes in the order of the queries."""
    batch, groups, _, _, length = weights.shape
    check_shape(values, "values", batch, groups, length, None)
    axes = _query_axes(heads_first)
    element, key = len(axes), len(axes) + 1
    extents = [*(weights.shape[axis] for axis in axes), values.shape[3], length]
    reads: list[Read] = [
        (weights, [*map(axes.index, range(KEY)), key]),
        (values, [BATCH, axes.index(GROUP), key, element]),
    ]
    return nest(reads, extents, range(key), product)


def _query_axes(heads_first: bool) -> list[int]:
    return [BATCH, GROUP, MEMBER, QUERY] if heads_first else [BATCH, QUERY, GROUP, MEMBER]
